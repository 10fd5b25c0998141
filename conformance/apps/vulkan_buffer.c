// Vulkan fills a buffer and exports it. An OpenCL kernel reads and changes it in place, and Vulkan reads it
// back. The exit status is 77 if no NVIDIA GPU has both.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define CHECK(call) ((call) == 0 ? (void)0 : (printf("%s fails\n", #call), exit(1)))

enum { WORDS = 1 << 20, BYTES = 4 * WORDS, NVIDIA = 0x10de, SKIPPED = 77 };

static VkPhysicalDevice gpu;
static VkDevice vulkan;

static void open_vulkan(const uint8_t uuid[VK_UUID_SIZE]) {
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo wanted = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    VkInstance instance;
    VkPhysicalDevice all[16];
    uint32_t count = 16;
    if (vkCreateInstance(&wanted, NULL, &instance) || vkEnumeratePhysicalDevices(instance, &count, all))
        exit(SKIPPED);
    while (count-- > 0) {
        VkPhysicalDeviceIDProperties id = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
        VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                                  .pNext = &id};
        vkGetPhysicalDeviceProperties2(all[count], &properties);
        gpu = memcmp(id.deviceUUID, uuid, VK_UUID_SIZE) ? gpu : all[count];
    }
    if (!gpu)
        exit(SKIPPED);
    const char *extension = VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME;
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                                 .pQueueCreateInfos = &queue, .enabledExtensionCount = 1,
                                 .ppEnabledExtensionNames = &extension};
    CHECK(vkCreateDevice(gpu, &device, NULL, &vulkan));
}

// Makes a buffer that is exportable and in the GPU's memory, or else one that the host can map.
static VkBuffer make_buffer(int is_exportable, int is_dedicated, VkDeviceMemory *memory) {
    const VkExternalMemoryHandleTypeFlags opaque = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    VkExternalMemoryBufferCreateInfo external = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL,
                                                 opaque};
    VkBufferCreateInfo wanted = {
        VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, is_exportable ? &external : NULL, .size = BYTES,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer;
    CHECK(vkCreateBuffer(vulkan, &wanted, NULL, &buffer));
    VkMemoryRequirements needs;
    VkPhysicalDeviceMemoryProperties kinds;
    vkGetBufferMemoryRequirements(vulkan, buffer, &needs);
    vkGetPhysicalDeviceMemoryProperties(gpu, &kinds);
    uint32_t kind = 0, flag = is_exportable ? VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
                                            : VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    while (!(needs.memoryTypeBits >> kind & 1 && kinds.memoryTypes[kind].propertyFlags & flag))
        kind++;
    VkMemoryDedicatedAllocateInfo dedicated = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                               .buffer = buffer};
    VkExportMemoryAllocateInfo export = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                         is_dedicated ? &dedicated : NULL, opaque};
    VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, is_exportable ? &export : NULL,
                                       needs.size, kind};
    CHECK(vkAllocateMemory(vulkan, &allocation, NULL, memory));
    CHECK(vkBindBufferMemory(vulkan, buffer, *memory, 0));
    return buffer;
}

static void copy(VkBuffer from, VkBuffer to) {
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkQueue queue;
    CHECK(vkCreateCommandPool(vulkan,
                              &(VkCommandPoolCreateInfo){.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO},
                              NULL, &pool));
    VkCommandBufferAllocateInfo wanted = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool,
                                          .commandBufferCount = 1};
    CHECK(vkAllocateCommandBuffers(vulkan, &wanted, &commands));
    CHECK(vkBeginCommandBuffer(
        commands, &(VkCommandBufferBeginInfo){.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}));
    vkCmdCopyBuffer(commands, from, to, 1, &(VkBufferCopy){.size = BYTES});
    CHECK(vkEndCommandBuffer(commands));
    vkGetDeviceQueue(vulkan, 0, 0, &queue);
    VkSubmitInfo submission = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                               .pCommandBuffers = &commands};
    CHECK(vkQueueSubmit(queue, 1, &submission, VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(queue));
}

static void triple_in_opencl(cl_platform_id platform, cl_device_id device, int descriptor) {
    const char *source = "kernel void triple(global uint *p) { p[get_global_id(0)] *= 3; }";
    cl_int code;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "triple", NULL);
    cl_mem_properties properties[] = {CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR, descriptor, 0};
    cl_mem buffer = clCreateBufferWithProperties(context, properties, 0, BYTES, NULL, &code);
    CHECK(code);
    clEnqueueAcquireExternalMemObjectsKHR_fn acquire = clGetExtensionFunctionAddressForPlatform(
                                                 platform, "clEnqueueAcquireExternalMemObjectsKHR"),
                                             release = clGetExtensionFunctionAddressForPlatform(
                                                 platform, "clEnqueueReleaseExternalMemObjectsKHR");
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CHECK(acquire(queue, 1, &buffer, 0, NULL, NULL));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){WORDS}, NULL, 0, NULL, NULL));
    CHECK(release(queue, 1, &buffer, 0, NULL, NULL));
    CHECK(clFinish(queue));
    CHECK(clReleaseMemObject(buffer));
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    cl_uint vendor = 0;
    uint8_t uuid[VK_UUID_SIZE];
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL) == CL_SUCCESS)
        CHECK(clGetDeviceInfo(device, CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, NULL));
    if (vendor != NVIDIA)
        return SKIPPED;
    CHECK(clGetDeviceInfo(device, CL_DEVICE_UUID_KHR, sizeof uuid, uuid, NULL));
    open_vulkan(uuid);
    for (int is_dedicated = 0; is_dedicated < 2; is_dedicated++) {
        VkDeviceMemory on_gpu, on_host;
        VkBuffer shared = make_buffer(1, is_dedicated, &on_gpu), staging = make_buffer(0, 0, &on_host);
        uint32_t *words, wrong = 0;
        CHECK(vkMapMemory(vulkan, on_host, 0, BYTES, 0, (void **)&words));
        for (uint32_t at = 0; at < WORDS; at++)
            words[at] = at;
        copy(staging, shared);
        int descriptor;
        VkMemoryGetFdInfoKHR export = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL, on_gpu,
                                       VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
        CHECK(((PFN_vkGetMemoryFdKHR)vkGetDeviceProcAddr(vulkan, "vkGetMemoryFdKHR"))(vulkan, &export,
                                                                                      &descriptor));
        triple_in_opencl(platform, device, descriptor);
        copy(shared, staging);
        for (uint32_t at = 0; at < WORDS; at++)
            wrong += words[at] != 3 * at;
        printf("%u words are wrong\n", wrong);
    }
}
