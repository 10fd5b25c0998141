// Spreads heat over a plate with a five-point stencil, on several devices, and checks the result.
// Each MPI rank has a band of rows and one device. It exchanges its edge rows with its neighbours while its
// device works on the other rows. Nothing here is particular to Ochre.
//
//     mpicc -O2 heat_mpi.c -o heat -lOpenCL -lm && mpirun -n 4 ./heat

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

// A band has ROWS rows of its own, numbered from 1. Rows 0 and ROWS + 1 are its halo: copies of the
// neighbours' edges. The plate's top and bottom, and its first and last column, stay at 0.
enum { WIDTH = 512, ROWS = 128, STEPS = 200, MAX_DEVICES = 64 };
enum { ABOVE, BELOW };

static const size_t ROW_BYTES = WIDTH * sizeof(float);

static const char *source =
    "kernel void spread(global float *next, global const float *now, int width) {\n"
    "  size_t at = get_global_id(1) * width + get_global_id(0);\n"
    "  next[at] = (now[at - 1] + now[at + 1] + now[at - width] + now[at + width]) / 4;\n"
    "}\n";

typedef struct {
    int rank, ranks, neighbours[2];
    cl_context context;
    // Kernels go to the first queue. Transfers go to the second, so that they do not wait behind them.
    cl_command_queue compute, transfer;
    cl_kernel kernel;
    cl_mem now, next;
} Band;

static void check(cl_int code, const char *what) {
    if (code != CL_SUCCESS) {
        fprintf(stderr, "heat: error %d while %s; OCHRE_LOG=error says why\n", code, what);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
}

// The ranks on one machine take its GPUs in turn. Without a GPU, they take the other devices.
static cl_device_id choose_device(void) {
    MPI_Comm machine;
    int local_rank;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_free(&machine);

    cl_platform_id platform;
    cl_device_id devices[MAX_DEVICES];
    cl_uint count;
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, MAX_DEVICES, devices, &count) != CL_SUCCESS)
        check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count), "finding devices");
    return devices[local_rank % (count < MAX_DEVICES ? count : MAX_DEVICES)];
}

// The plate starts as a product of two sine waves. Each step only scales that, so the result is known.
static double heat(const Band *band, int row, int column, int step) {
    double across = 3 * M_PI / (WIDTH - 1), down = 7 * M_PI / (band->ranks * ROWS + 1);
    double decay = (cos(across) + cos(down)) / 2;
    return sin(across * column) * sin(down * (band->rank * ROWS + row)) * pow(decay, step);
}

static void set_up(Band *band, cl_device_id device) {
    static float rows[ROWS + 2][WIDTH];
    cl_int code, width = WIDTH;
    for (int row = 0; row < ROWS + 2; row++)
        for (int column = 0; column < WIDTH; column++)
            rows[row][column] = heat(band, row, column, 0);

    band->context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check(code, "making a context");
    band->compute = clCreateCommandQueueWithProperties(band->context, device, NULL, &code);
    check(code, "making a queue");
    band->transfer = clCreateCommandQueueWithProperties(band->context, device, NULL, &code);
    check(code, "making a queue");
    band->now = clCreateBuffer(band->context, CL_MEM_COPY_HOST_PTR, sizeof rows, rows, &code);
    check(code, "making a buffer");
    band->next = clCreateBuffer(band->context, CL_MEM_COPY_HOST_PTR, sizeof rows, rows, &code);
    check(code, "making a buffer");
    cl_program program = clCreateProgramWithSource(band->context, 1, &source, NULL, &code);
    check(code, "making a program");
    check(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), "building");
    band->kernel = clCreateKernel(program, "spread", &code);
    check(code, "making a kernel");
    check(clSetKernelArg(band->kernel, 2, sizeof width, &width), "setting the width");
    clReleaseProgram(program);
}

static void launch(const Band *band, size_t first_row, size_t rows) {
    size_t offset[] = {1, first_row}, size[] = {WIDTH - 2, rows};
    check(clEnqueueNDRangeKernel(band->compute, band->kernel, 2, offset, size, NULL, 0, NULL, NULL),
          "launching");
}

// Sends the band's edge rows to its neighbours, and takes theirs as its halo.
static void exchange(const Band *band) {
    static const size_t edges[] = {[ABOVE] = 1, [BELOW] = ROWS}, halo[] = {[ABOVE] = 0, [BELOW] = ROWS + 1};
    // A side without a neighbour receives nothing, and so stays at 0.
    static float sent[2][WIDTH], received[2][WIDTH];
    MPI_Request requests[2][2];
    MPI_Status statuses[4];
    for (int side = ABOVE; side <= BELOW; side++) {
        int neighbour = band->neighbours[side];
        MPI_Irecv(received[side], WIDTH, MPI_FLOAT, neighbour, 0, MPI_COMM_WORLD, &requests[side][0]);
        check(clEnqueueReadBuffer(band->transfer, band->now, CL_TRUE, edges[side] * ROW_BYTES, ROW_BYTES,
                                  sent[side], 0, NULL, NULL),
              "reading an edge");
        MPI_Isend(sent[side], WIDTH, MPI_FLOAT, neighbour, 0, MPI_COMM_WORLD, &requests[side][1]);
    }
    MPI_Waitall(4, (MPI_Request *)requests, statuses);
    for (int side = ABOVE; side <= BELOW; side++)
        check(clEnqueueWriteBuffer(band->transfer, band->now, CL_FALSE, halo[side] * ROW_BYTES, ROW_BYTES,
                                   received[side], 0, NULL, NULL),
              "writing the halo");
    check(clFinish(band->transfer), "writing the halo");
}

static void step(Band *band) {
    check(clSetKernelArg(band->kernel, 0, sizeof band->next, &band->next), "setting the output");
    check(clSetKernelArg(band->kernel, 1, sizeof band->now, &band->now), "setting the input");
    // The inner rows need no halo, so the device works on them during the exchange.
    launch(band, 2, ROWS - 2);
    check(clFlush(band->compute), "flushing");
    exchange(band);
    launch(band, 1, 1);
    launch(band, ROWS, 1);
    check(clFinish(band->compute), "finishing a step");
    cl_mem done = band->next;
    band->next = band->now;
    band->now = done;
}

// The number of points on the whole plate that are not as they should be.
static int count_wrong(const Band *band) {
    static float rows[ROWS + 2][WIDTH];
    int own = 0, all;
    check(clEnqueueReadBuffer(band->transfer, band->now, CL_TRUE, 0, sizeof rows, rows, 0, NULL, NULL),
          "reading");
    for (int row = 1; row <= ROWS; row++)
        for (int column = 0; column < WIDTH; column++)
            own += !(fabs(rows[row][column] - heat(band, row, column, STEPS)) < 2e-5);
    MPI_Allreduce(&own, &all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return all;
}

int main(int count, char **arguments) {
    Band band;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &band.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &band.ranks);
    band.neighbours[ABOVE] = band.rank > 0 ? band.rank - 1 : MPI_PROC_NULL;
    band.neighbours[BELOW] = band.rank + 1 < band.ranks ? band.rank + 1 : MPI_PROC_NULL;

    cl_device_id device = choose_device();
    char name[256];
    check(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL), "naming the device");
    printf("rank %d uses %s\n", band.rank, name);
    set_up(&band, device);
    for (int done = 0; done < STEPS; done++)
        step(&band);
    int wrong = count_wrong(&band);
    if (band.rank == 0)
        printf("%d of %d points are wrong after %d steps\n", wrong, band.ranks * ROWS * WIDTH, STEPS);

    clReleaseKernel(band.kernel);
    clReleaseMemObject(band.now);
    clReleaseMemObject(band.next);
    clReleaseCommandQueue(band.compute);
    clReleaseCommandQueue(band.transfer);
    clReleaseContext(band.context);
    MPI_Finalize();
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
