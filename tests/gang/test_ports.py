import socket

from gangly._gang.ports import Ports


def test_two_runs_that_begin_at_the_same_number_get_different_ports():
    one, other = Ports(), Ports()
    other._next = one._next
    ports = [run.get(key) for key in range(10) for run in (one, other)]
    assert len(set(ports)) == 20
    assert one.get(3) == ports[6]
    one.release()
    other.release()


def test_a_claimed_port_can_be_bound_and_a_bound_one_is_not_claimed():
    ports = Ports()
    start = ports._next
    first = ports.get("a")
    with socket.socket() as server:
        server.bind(("127.0.0.1", first))
        ports.release()
        ports._next = start
        assert ports.get("a") != first
    ports.release()
