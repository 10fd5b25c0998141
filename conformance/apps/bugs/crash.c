/* Usage: crash crash|right OPTIONS. With `crash`, work-item 37 writes far outside its buffer. */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <string.h>

static const char *SOURCE = "int weigh(int value, int weight) {\n"
                            "    return value * weight;\n"
                            "}\n"
                            "kernel void smooth(global int *out, int scale, long stray) {\n"
                            "    int index = get_global_id(0);\n"
                            "    int weights[2] = {2, 3};\n"
                            "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                            "    int result = weigh(index, weights[index & 1]);\n"
                            "    if (index == 37) printf(\"about to write %d\\n\", index * scale);\n"
                            "    out[index == 37 ? index + stray : index] = result;\n"
                            "}\n";

int main(int count, char **arguments) {
    if (count != 3)
        return 2;
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    if (clBuildProgram(program, 0, NULL, arguments[2], NULL, NULL))
        return 1;

    cl_kernel kernel = clCreateKernel(program, "smooth", NULL);
    cl_int results[64], scale = 5;
    cl_long stray = strcmp(arguments[1], "crash") ? 0 : 1L << 45;
    cl_mem out = clCreateBuffer(context, 0, sizeof results, NULL, NULL);
    size_t items = 64, group = 32;
    cl_int failed = clSetKernelArg(kernel, 0, sizeof out, &out) ||
                    clSetKernelArg(kernel, 1, sizeof scale, &scale) ||
                    clSetKernelArg(kernel, 2, sizeof stray, &stray) ||
                    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL) ||
                    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof results, results, 0, NULL, NULL);
    clReleaseMemObject(out);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return failed || results[37] != 3 * 37;
}
