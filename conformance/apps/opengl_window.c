// Shares a buffer of a GLX context, with a fence and with a release that waits for a user event. The display
// is closed before OpenCL's context is released.

#define CL_TARGET_OPENCL_VERSION 300
#define GL_GLEXT_PROTOTYPES
#include <CL/cl_gl.h>
#include <GL/glx.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) ((call) == 0 ? (void)0 : (printf("%s fails\n", #call), exit(1)))

int main(void) {
    Display *display = XOpenDisplay(NULL);
    CHECK(!display);
    XVisualInfo *visual = glXChooseVisual(display, DefaultScreen(display), (int[]){GLX_RGBA, None});
    Window root = DefaultRootWindow(display);
    XSetWindowAttributes style = {.colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    Window window = XCreateWindow(display, root, 0, 0, 8, 8, 0, visual->depth, InputOutput, visual->visual,
                                  CWColormap | CWBorderPixel, &style);
    GLXContext gl = glXCreateContext(display, visual, NULL, True);
    CHECK(!glXMakeCurrent(display, window, gl));

    cl_platform_id platform;
    cl_device_id device;
    cl_int code;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                          (cl_context_properties)platform,
                                          CL_GL_CONTEXT_KHR,
                                          (cl_context_properties)gl,
                                          CL_GLX_DISPLAY_KHR,
                                          (cl_context_properties)display,
                                          0};
    CHECK(clGetGLContextInfoKHR(properties, CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR, sizeof(device), &device,
                                NULL));
    cl_context context = clCreateContext(properties, 1, &device, NULL, NULL, &code);
    CHECK(code);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);

    GLuint name;
    int words[2] = {7, 0};
    glGenBuffers(1, &name);
    glBindBuffer(GL_ARRAY_BUFFER, name);
    glBufferStorage(GL_ARRAY_BUFFER, sizeof(words), words, 0);
    CHECK(clCreateFromGLBuffer(context, 0, name + 1, &code) || code != CL_INVALID_GL_OBJECT);
    cl_mem buffer = clCreateFromGLBuffer(context, 0, name, &code);
    CHECK(code);
    GLsync fence = glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
    cl_event drawn = clCreateEventFromGLsyncKHR(context, fence, &code),
             gate = clCreateUserEvent(context, NULL);
    CHECK(code);
    glDeleteSync(fence);
    CHECK(clEnqueueAcquireGLObjects(queue, 1, &buffer, 1, &drawn, NULL));
    CHECK(clEnqueueCopyBuffer(queue, buffer, buffer, 0, sizeof(int), sizeof(int), 1, &gate, NULL));
    CHECK(clEnqueueReleaseGLObjects(queue, 1, &buffer, 0, NULL, NULL));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE) || clFinish(queue));
    glGetBufferSubData(GL_ARRAY_BUFFER, 0, sizeof(words), words);
    printf("the buffer has %d and %d\n", words[0], words[1]);

    glXMakeCurrent(display, None, NULL);
    glXDestroyContext(display, gl);
    XCloseDisplay(display);
    CHECK(clReleaseEvent(drawn) || clReleaseEvent(gate) || clReleaseMemObject(buffer));
    CHECK(clReleaseCommandQueue(queue) || clReleaseContext(context));
}
