// Integrates 4 / (1 + x²) from 0 to 1 on every OpenCL device, and checks that the result is π.
// Nothing here is particular to Ochre.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { GROUP = 64, GROUPS = 1024, STEPS = 1024, MAX_DEVICES = 64 };

static const char *source = "kernel void integrate(global double *sums, local double *partial, int steps) {\n"
                            "  size_t me = get_local_id(0);\n"
                            "  double width = 1.0 / (get_global_size(0) * steps), sum = 0;\n"
                            "  for (int step = 0; step < steps; step++) {\n"
                            "    double x = (get_global_id(0) * steps + step + 0.5) * width;\n"
                            "    sum += 4 / (1 + x * x);\n"
                            "  }\n"
                            "  partial[me] = sum * width;\n"
                            "  for (size_t span = get_local_size(0) / 2; span > 0; span /= 2) {\n"
                            "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                            "    if (me < span) partial[me] += partial[me + span];\n"
                            "  }\n"
                            "  if (me == 0) sums[get_group_id(0)] = partial[0];\n"
                            "}\n";

static void check(cl_int code, const char *what) {
    if (code != CL_SUCCESS) {
        fprintf(stderr, "pi: error %d while %s; OCHRE_LOG=error says why\n", code, what);
        exit(EXIT_FAILURE);
    }
}

static double integrate(cl_device_id device) {
    cl_int code, steps = STEPS;
    double sums[GROUPS], total = 0;
    size_t items = GROUP * GROUPS, group = GROUP;

    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check(code, "making a context");
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &code);
    check(code, "making a queue");
    cl_mem buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof sums, NULL, &code);
    check(code, "making a buffer");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &code);
    check(code, "making a program");
    check(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), "building");
    cl_kernel kernel = clCreateKernel(program, "integrate", &code);
    check(code, "making a kernel");

    check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer), "setting sums");
    check(clSetKernelArg(kernel, 1, GROUP * sizeof(double), NULL), "setting partial");
    check(clSetKernelArg(kernel, 2, sizeof steps, &steps), "setting steps");
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL), "launching");
    check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof sums, sums, 0, NULL, NULL), "reading");
    for (int index = 0; index < GROUPS; index++)
        total += sums[index];

    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return total;
}

int main(void) {
    cl_platform_id platform;
    cl_device_id devices[MAX_DEVICES];
    cl_uint count;
    int status = EXIT_SUCCESS;

    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count), "finding devices");
    for (cl_uint index = 0; index < count && index < MAX_DEVICES; index++) {
        char name[256];
        check(clGetDeviceInfo(devices[index], CL_DEVICE_NAME, sizeof name, name, NULL), "naming a device");
        double pi = integrate(devices[index]);
        int right = fabs(pi - M_PI) < 1e-11;
        printf("%s: pi is %.11f after %d steps%s\n", name, pi, GROUP * GROUPS * STEPS,
               right ? "" : ": WRONG");
        if (!right)
            status = EXIT_FAILURE;
    }
    return status;
}
