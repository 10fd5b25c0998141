// A kernel fills a vertex buffer and a texture of an EGL context, OpenGL draws with them, and both APIs check
// the picture. Then each kind of texture goes to OpenCL and back. The argument `es` asks for OpenGL ES, and
// `time` also times the hand-over of a 4K frame. The exit status is 77 if there is no EGL device.

#define CL_TARGET_OPENCL_VERSION 300
#define GL_GLEXT_PROTOTYPES
#include <CL/cl_gl.h>
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(call) ((call) == 0 ? (void)0 : (printf("%s fails\n", #call), exit(1)))

enum { SIDE = 64, PIXELS = SIDE * SIDE, LAYERS = 3, SKIPPED = 77 };

// The triangles cover the left half of the picture.
static const char *KERNELS =
    "kernel void fill(global float2 *corners, write_only image2d_t texture, int frame) {"
    "    int x = get_global_id(0), y = get_global_id(1);"
    "    if (x < 4 && y == 0) corners[x] = (float2)(x % 2 - 1, x / 2 * 2 - 1);"
    "    write_imagef(texture, (int2)(x, y), (float4)(x, y, frame, 255) / 255);"
    "}";
static const char *SHADERS[] = {
    "#version 300 es\n in vec2 corner; void main() { gl_Position = vec4(corner, 0, 1); }",
    "#version 300 es\n uniform sampler2D pixels; out mediump vec4 colour;"
    "void main() { colour = texelFetch(pixels, ivec2(gl_FragCoord.xy), 0); }"};

static cl_context context;
static cl_command_queue queue;
static cl_int code;

static cl_mem made(cl_mem memory) { return CHECK(code), memory; }

static void open_both(int is_embedded) {
    PFNEGLQUERYDEVICESEXTPROC list = (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT gpu;
    EGLint count = 0, version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 2, EGL_NONE};
    if (!list || !list(1, &gpu, &count) || count == 0)
        exit(SKIPPED);
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, gpu, NULL);
    if (!eglInitialize(display, NULL, NULL))
        exit(SKIPPED);
    eglBindAPI(is_embedded ? EGL_OPENGL_ES_API : EGL_OPENGL_API);
    EGLContext gl = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
    CHECK(!eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, gl));

    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                          (cl_context_properties)platform,
                                          CL_GL_CONTEXT_KHR,
                                          (cl_context_properties)gl,
                                          CL_EGL_DISPLAY_KHR,
                                          (cl_context_properties)display,
                                          0};
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL));
    context = clCreateContext(properties, 1, &device, NULL, NULL, &code);
    CHECK(code);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
}

static GLuint new_texture(GLenum target, int levels, int width, int height) {
    GLuint name;
    glGenTextures(1, &name);
    glBindTexture(target, name);
    if (target == GL_TEXTURE_3D || target == GL_TEXTURE_2D_ARRAY)
        glTexStorage3D(target, levels, GL_RGBA8, width, height, LAYERS);
    else
        glTexStorage2D(target, levels, GL_RGBA8, width, height);
    glTexParameteri(target, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    return name;
}

static void acquire(cl_uint count, const cl_mem *objects) {
    CHECK(clEnqueueAcquireGLObjects(queue, count, objects, 0, NULL, NULL));
}

// With `cl_khr_gl_event`, OpenGL can go on at once.
static void release(cl_uint count, const cl_mem *objects) {
    CHECK(clEnqueueReleaseGLObjects(queue, count, objects, 0, NULL, NULL));
}

static void read_image(cl_mem image, size_t width, size_t height, size_t depth, void *to) {
    size_t origin[3] = {0}, region[] = {width, height, depth};
    CHECK(clEnqueueReadImage(queue, image, CL_TRUE, origin, region, 0, 0, to, 0, NULL, NULL));
}

static int wrong_in_pictures(void) {
    GLuint program = glCreateProgram(), layout, corners, picture;
    for (int stage = 0; stage < 2; stage++) {
        GLuint shader = glCreateShader(stage ? GL_FRAGMENT_SHADER : GL_VERTEX_SHADER);
        glShaderSource(shader, 1, &SHADERS[stage], NULL);
        glCompileShader(shader);
        glAttachShader(program, shader);
    }
    glLinkProgram(program);
    glUseProgram(program);
    glGenVertexArrays(1, &layout);
    glBindVertexArray(layout);
    glGenBuffers(1, &corners);
    glBindBuffer(GL_ARRAY_BUFFER, corners);
    glBufferData(GL_ARRAY_BUFFER, 4 * sizeof(cl_float2), NULL, GL_STATIC_DRAW);
    glVertexAttribPointer(0, 2, GL_FLOAT, GL_FALSE, 0, NULL);
    glEnableVertexAttribArray(0);
    glGenRenderbuffers(1, &picture);
    glBindRenderbuffer(GL_RENDERBUFFER, picture);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, SIDE, SIDE);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, picture);
    glViewport(0, 0, SIDE, SIDE);
    GLuint texture = new_texture(GL_TEXTURE_2D, 1, SIDE, SIDE);

    cl_mem inputs[2], output = made(clCreateFromGLRenderbuffer(context, CL_MEM_READ_ONLY, picture, &code));
    inputs[0] = made(clCreateFromGLBuffer(context, CL_MEM_WRITE_ONLY, corners, &code));
    inputs[1] = made(clCreateFromGLTexture(context, CL_MEM_WRITE_ONLY, GL_TEXTURE_2D, 0, texture, &code));
    cl_program kernels = clCreateProgramWithSource(context, 1, &KERNELS, NULL, NULL);
    CHECK(clBuildProgram(kernels, 0, NULL, "", NULL, NULL));
    cl_kernel fill = clCreateKernel(kernels, "fill", NULL);
    int wrong = 0;
    for (unsigned frame = 0; frame < 20; frame++) {
        acquire(2, inputs);
        CHECK(clSetKernelArg(fill, 0, sizeof(cl_mem), &inputs[0]));
        CHECK(clSetKernelArg(fill, 1, sizeof(cl_mem), &inputs[1]));
        CHECK(clSetKernelArg(fill, 2, sizeof(frame), &frame));
        CHECK(clEnqueueNDRangeKernel(queue, fill, 2, NULL, (size_t[]){SIDE, SIDE}, NULL, 0, NULL, NULL));
        release(2, inputs);
        glClear(GL_COLOR_BUFFER_BIT);
        glDrawArrays(GL_TRIANGLE_STRIP, 0, 4);
        static unsigned by_opencl[PIXELS], by_opengl[PIXELS];
        acquire(1, &output);
        read_image(output, SIDE, SIDE, 1, by_opencl);
        release(1, &output);
        glReadPixels(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, by_opengl);
        for (unsigned i = 0; i < PIXELS; i++) {
            unsigned expected = i % SIDE < SIDE / 2 ? i % SIDE | i / SIDE << 8 | frame << 16 | 255u << 24 : 0;
            wrong += by_opencl[i] != expected || by_opengl[i] != expected;
        }
    }
    CHECK(clReleaseMemObject(inputs[0]) || clReleaseMemObject(inputs[1]) || clReleaseMemObject(output));
    return wrong;
}

// OpenGL writes one level of a texture, OpenCL reads it and fills its last row, and OpenGL reads that slice.
static int wrong_in_texture(GLenum binding, GLenum target, int level) {
    static unsigned written[LAYERS * PIXELS], read[LAYERS * PIXELS];
    int depth = target == GL_TEXTURE_3D || target == GL_TEXTURE_2D_ARRAY ? LAYERS : 1, wrong = 0;
    for (unsigned i = 0; i < LAYERS * PIXELS; i++)
        written[i] = (i + target) * 2654435761u;
    GLuint name = new_texture(binding, level + 1, SIDE << level, SIDE << level);
    if (depth > 1) {
        glTexSubImage3D(target, level, 0, 0, 0, SIDE, SIDE, depth, GL_RGBA, GL_UNSIGNED_BYTE, written);
        glFramebufferTextureLayer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, name, level, depth - 1);
    } else {
        glTexSubImage2D(target, level, 0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, written);
        glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, target, name, level);
    }
    cl_mem image = made(clCreateFromGLTexture(context, CL_MEM_READ_WRITE, target, level, name, &code));
    acquire(1, &image);
    read_image(image, SIDE, SIDE, depth, read);
    size_t origin[] = {0, SIDE - 1, depth - 1}, row[] = {SIDE, 1, 1};
    CHECK(clEnqueueFillImage(queue, image, (float[]){1, 0, 0, 1}, origin, row, 0, NULL, NULL));
    release(1, &image);
    for (int i = 0; i < depth * PIXELS; i++)
        wrong += read[i] != written[i];
    glReadPixels(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, read);
    for (int i = 0; i < PIXELS; i++)
        wrong += read[i] != (i / SIDE == SIDE - 1 ? 0xff0000ff : written[(depth - 1) * PIXELS + i]);
    CHECK(clReleaseMemObject(image));
    return wrong;
}

// `CL_MEM_READ_ONLY` restricts only kernels, so OpenGL must get what the host writes.
static int wrong_in_read_only_buffer(void) {
    GLuint name, written = 7;
    glGenBuffers(1, &name);
    glBindBuffer(GL_ARRAY_BUFFER, name);
    glBufferData(GL_ARRAY_BUFFER, sizeof(written), &(GLuint){0}, GL_STATIC_DRAW);
    cl_mem buffer = made(clCreateFromGLBuffer(context, CL_MEM_READ_ONLY, name, &code));
    acquire(1, &buffer);
    CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof(written), &written, 0, NULL, NULL));
    release(1, &buffer);
    CHECK(clReleaseMemObject(buffer));
    return *(GLuint *)glMapBufferRange(GL_ARRAY_BUFFER, 0, sizeof(written), GL_MAP_READ_BIT) != written;
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

// A hand-over takes the frame from OpenGL and gives it back. The copy through the host only goes to OpenGL.
static void time_frames(void) {
    enum { WIDTH = 3840, HEIGHT = 2160, FRAMES = 100 };
    GLuint name = new_texture(GL_TEXTURE_2D, 1, WIDTH, HEIGHT);
    cl_mem shared = made(clCreateFromGLTexture(context, CL_MEM_READ_WRITE, GL_TEXTURE_2D, 0, name, &code));
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = WIDTH, .image_height = HEIGHT};
    cl_mem own =
        made(clCreateImage(context, 0, &(cl_image_format){CL_RGBA, CL_UNORM_INT8}, &shape, NULL, &code));
    void *host = calloc(WIDTH * HEIGHT, 4);
    double totals[2] = {0};
    for (int frame = -10; frame < FRAMES; frame++) {
        double start = microseconds();
        acquire(1, &shared);
        release(1, &shared);
        CHECK(clFinish(queue));
        glFinish();
        double middle = microseconds();
        read_image(own, WIDTH, HEIGHT, 1, host);
        glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, host);
        glFinish();
        if (frame >= 0)
            totals[0] += middle - start, totals[1] += microseconds() - middle;
    }
    printf("on %s, a 4K frame changes hands in %.0f us, and goes through the host in %.0f us\n",
           glGetString(GL_RENDERER), totals[0] / FRAMES, totals[1] / FRAMES);
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    open_both(strcmp(mode, "es") == 0);
    GLuint framebuffer;
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    printf("%d pixels of the pictures are wrong\n", wrong_in_pictures());
    int wrong = wrong_in_texture(GL_TEXTURE_2D, GL_TEXTURE_2D, 1);
    wrong += wrong_in_texture(GL_TEXTURE_CUBE_MAP, GL_TEXTURE_CUBE_MAP_NEGATIVE_Y, 0);
    wrong += wrong_in_texture(GL_TEXTURE_2D_ARRAY, GL_TEXTURE_2D_ARRAY, 1);
    wrong += wrong_in_texture(GL_TEXTURE_3D, GL_TEXTURE_3D, 0);
    printf("%d pixels of the textures are wrong\n", wrong);
    printf("%d words of the buffer are wrong\n", wrong_in_read_only_buffer());
    if (strcmp(mode, "time") == 0)
        time_frames();
    CHECK(glGetError() || clReleaseCommandQueue(queue) || clReleaseContext(context));
}
