/* A tool that prints how long each kernel took, with no other kernel running beside it.
 *
 *     cc -shared -fPIC -Iinclude examples/kernel_times.c -o kernel_times.so
 *     OCHRE_TOOLS=./kernel_times.so ochre run -- ./my-program
 */

#include <ochre_tool.h>
#include <stdio.h>

static void hear(const ochre_record *record, void *out) {
    if (record->ends && record->status == 0) {
        fprintf(out, "%.*s took %.1f us on queue %d of %.*s\n", (int)record->name.size, record->name.data,
                (record->ended - record->started) / 1e3, (int)record->queue, (int)record->device.size,
                record->device.data);
    }
}

void ochre_tool_load(const ochre_tools *tools) {
    tools->start(OCHRE_KERNEL | OCHRE_SERIAL, hear, stderr, NULL);
}
