/* As much of libnvidia-ml as gangly calls. GPU 0 is whole; GPU 1 has MIG devices 0 and 2.
   A handle is 1 or 2 for a GPU, and from 10 for a MIG device. $FAULT chooses what goes wrong. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK, UNSUPPORTED = 3, DENIED = 4, NOT_FOUND = 6, SHORT = 7, LOST = 15, MISMATCH = 18 };
typedef unsigned long long bytes;
struct memory { unsigned version; bytes total, reserved, free, used; };
struct pci { char legacy[16]; unsigned numbers[5]; char bus[32]; };
struct process { unsigned pid; bytes memory; unsigned instances[2]; };

static int fault(const char *name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }

int nvmlInitWithFlags(unsigned flags) {
    if (fault("hang")) sleep(600);
    if (fault("crash")) _exit(139);
    return fault("mismatch") ? MISMATCH : OK;
}
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *handle) {
    *handle = index + 1;
    return index && fault("lost") ? LOST : index && fault("denied") ? DENIED : OK;
}
int nvmlDeviceGetUUID(long handle, char *text, unsigned size) {
    snprintf(text, size, "%s-%ld", handle < 10 ? "GPU" : "MIG", handle);
    return OK;
}
int nvmlDeviceGetName(long handle, char *text, unsigned size) {
    snprintf(text, size, "NVIDIA A100%s", handle < 10 ? "" : " MIG 3g.20gb");
    return OK;
}
int nvmlDeviceGetPciInfo_v3(long handle, struct pci *pci) {
    sprintf(pci->bus, "00000000:0%ld:00.0", handle);
    return OK;
}
int nvmlDeviceGetMemoryInfo_v2(long handle, struct memory *memory) {
    memory->total = 40ULL << 30;
    memory->used = handle == 1 ? 5ULL << 30 : 0;
    return OK;
}
int nvmlDeviceGetUtilizationRates(long handle, unsigned *rates) {
    rates[0] = 77;
    return handle == 1 ? OK : UNSUPPORTED;
}
int nvmlDeviceGetMigMode(long handle, unsigned *current, unsigned *pending) {
    *current = *pending = 1;
    return handle == 2 ? OK : UNSUPPORTED;
}
int nvmlDeviceGetMaxMigDeviceCount(long handle, unsigned *count) { *count = 7; return OK; }
int nvmlDeviceGetMigDeviceHandleByIndex(long parent, unsigned index, long *handle) {
    *handle = 10 + index;
    return index == 0 || index == 2 ? OK : NOT_FOUND;
}
int nvmlSystemGetProcessName(unsigned pid, char *text, unsigned size) {
    snprintf(text, size, fault("desktop") ? "/usr/bin/gnome-shell" : "python");
    return OK;
}
#ifndef OLD
int nvmlDeviceGetComputeRunningProcesses_v3(long handle, unsigned *count, struct process *list) {
    if (handle == 2) return DENIED;
    *count = handle != 10;
    if (!*count) return OK;
    if (!list) return SHORT;
    list->pid = getppid();
    return OK;
}
#endif
