// SYCL with each kind of unified shared memory, a required sub-group size and a `device_global`.

#include <iostream>
#include <numeric>
#include <sycl/sycl.hpp>
#include <vector>

constexpr size_t ITEMS = 1 << 14, GROUP = 128;
constexpr int LANES = 32;

sycl::ext::oneapi::experimental::device_global<int> counter;

static void report(const char *name, bool is_right) {
    std::cout << name << (is_right ? ": right\n" : ": wrong\n");
}

int main() {
    sycl::queue queue(sycl::property::queue::in_order{});
    std::cout << queue.get_device().get_platform().get_info<sycl::info::platform::name>() << "\n";
    int *host = sycl::malloc_host<int>(ITEMS, queue), *device = sycl::malloc_device<int>(ITEMS, queue);
    int *shared = sycl::malloc_shared<int>(ITEMS, queue);
    std::iota(host, host + ITEMS, 0);
    queue.fill(device, 5, ITEMS);
    queue.parallel_for(ITEMS, [=](size_t at) { shared[at] = device[at] += host[at]; });
    std::vector<int> copied(ITEMS), expected(ITEMS);
    queue.copy(device, copied.data(), ITEMS).wait();
    std::iota(expected.begin(), expected.end(), 5);
    report("allocations", copied == expected && std::equal(shared, shared + ITEMS, expected.begin()));

    auto sum_lanes = [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(LANES)]] {
        size_t at = item.get_global_id(0);
        shared[at] = sycl::reduce_over_group(item.get_sub_group(), host[at], sycl::plus<>());
    };
    queue.parallel_for(sycl::nd_range<1>(ITEMS, GROUP), sum_lanes).wait();
    for (size_t at = 0; at < ITEMS; at++)
        expected[at] = LANES * (at - at % LANES) + LANES * (LANES - 1) / 2;
    report("sub-groups", std::equal(shared, shared + ITEMS, expected.begin()));

    int written = 6, read = 0;
    queue.copy(&written, counter);
    queue.single_task([=] { counter = *shared = counter * 10 + 7; });
    queue.copy(counter, &read).wait();
    report("device_global", *shared == 67 && read == 67);
    for (int *allocation : {host, device, shared})
        sycl::free(allocation, queue);
}
