// Boost.Compute's algorithms against the standard library's. Prints a line for each.

#define CL_TARGET_OPENCL_VERSION 120

#include <algorithm>
#include <boost/compute/algorithm/copy_if.hpp>
#include <boost/compute/algorithm/inclusive_scan.hpp>
#include <boost/compute/algorithm/max_element.hpp>
#include <boost/compute/algorithm/reduce.hpp>
#include <boost/compute/algorithm/sort.hpp>
#include <boost/compute/container/vector.hpp>
#include <boost/compute/function.hpp>
#include <cstdio>
#include <numeric>
#include <random>

namespace compute = boost::compute;
using Numbers = std::vector<int>;

BOOST_COMPUTE_FUNCTION(bool, is_large, (int x), { return x > 300; });

static void report(const char *name, bool right) { std::printf("%s: %s\n", name, right ? "right" : "wrong"); }

static Numbers download(compute::vector<int>::iterator first, compute::vector<int>::iterator last) {
    Numbers numbers(last - first);
    compute::copy(first, last, numbers.begin());
    return numbers;
}

int main() {
    std::printf("%s\n", compute::system::default_device().platform().name().c_str());
    std::mt19937 random(1);
    Numbers host(100003), expected(host.size());
    std::generate(host.begin(), host.end(), [&] { return int(random() % 2001) - 1000; });
    compute::vector<int> device(host.begin(), host.end()), out(host.size());

    int sum = 0;
    compute::reduce(device.begin(), device.end(), &sum);
    report("reduce", sum == std::accumulate(host.begin(), host.end(), 0));

    int largest = compute::max_element(device.begin(), device.end()).read(compute::system::default_queue());
    report("max_element", largest == *std::max_element(host.begin(), host.end()));

    std::partial_sum(host.begin(), host.end(), expected.begin());
    auto end = compute::inclusive_scan(device.begin(), device.end(), out.begin());
    report("inclusive_scan", download(out.begin(), end) == expected);

    expected.clear();
    std::copy_if(host.begin(), host.end(), std::back_inserter(expected), [](int x) { return x > 300; });
    end = compute::copy_if(device.begin(), device.end(), out.begin(), is_large);
    report("copy_if", download(out.begin(), end) == expected);

    expected = host;
    std::sort(expected.begin(), expected.end());
    compute::sort(device.begin(), device.end());
    report("sort", download(device.begin(), device.end()) == expected);

    // `sort` picks this only on a GPU.
    compute::copy(host.begin(), host.end(), device.begin());
    compute::detail::radix_sort(device.begin(), device.end(), compute::system::default_queue());
    report("radix_sort", download(device.begin(), device.end()) == expected);
}
