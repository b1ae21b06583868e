from gangly._cli.main import main

main()
