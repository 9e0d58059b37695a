#include "apps/stencil/gpu/cuda.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <array>
#include <functional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "apps/stencil/gpu/device.hpp"
#include "apps/stencil/gpu/launch.hpp"

namespace stencil {
namespace {

void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA failed to ") + action + ": " +
                             cudaGetErrorString(status));
  }
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

// Only NVML knows these. It comes with the driver, so it is looked for at run time.
void add_power_and_driver(const char* bus_id, GpuFacts& facts) {
  void* const nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
  if (nvml == nullptr) {
    return;
  }
  const auto call = [&](const char* name, auto... arguments) {
    const auto function = reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(nvml, name));
    return function != nullptr && function(arguments...) == 0;
  };
  if (call("nvmlInit_v2")) {
    std::array<char, 80> version{};
    if (call("nvmlSystemGetDriverVersion", version.data(), unsigned{version.size()})) {
      facts.driver_version = version.data();
    }
    void* device = nullptr;
    unsigned milliwatts = 0;
    if (call("nvmlDeviceGetHandleByPciBusId_v2", bus_id, &device) &&
        call("nvmlDeviceGetEnforcedPowerLimit", device, &milliwatts)) {
      facts.power_limit_watts = milliwatts / 1000.0;
    }
    call("nvmlShutdown");
  }
  dlclose(nvml);
}

class CudaDevice final : public Device {
 public:
  CudaDevice() = default;
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;

  ~CudaDevice() override {
    for (const auto& release : releases_) {
      release();
    }
  }

  double* allocate(int gpu, std::size_t count) override {
    select_gpu(gpu);
    void* memory = nullptr;
    check(cudaMalloc(&memory, count * sizeof(double)), "allocate GPU memory");
    releases_.emplace_back([memory] { cudaFree(memory); });
    return static_cast<double*>(memory);
  }

  double* allocate_pinned(std::size_t count) override {
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, count * sizeof(double), cudaHostAllocPortable),
          "allocate pinned memory");
    releases_.emplace_back([memory] { cudaFreeHost(memory); });
    return static_cast<double*>(memory);
  }

  Stream make_stream(int gpu, bool urgent) override {
    select_gpu(gpu);
    int least = 0;
    int greatest = 0;
    check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "read the stream priorities");
    // MPI libraries copy on the default stream, which would wait for a blocking one's interior.
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, urgent ? greatest : least),
          "make a stream");
    releases_.emplace_back([stream] { cudaStreamDestroy(stream); });
    return {gpu, stream};
  }

  Event make_event(int gpu) override {
    select_gpu(gpu);
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "make an event");
    releases_.emplace_back([event] { cudaEventDestroy(event); });
    return {event};
  }

  void launch(Stream stream, const Kernel& kernel) override {
    check(launch_kernel(use(stream), kernel), "launch a kernel");
  }

  // With unified addressing CUDA finds the direction, and copies between GPUs that are not peers.
  void copy(Stream stream, double* to, const double* from, std::size_t count) override {
    check(cudaMemcpyAsync(to, from, count * sizeof(double), cudaMemcpyDefault, use(stream)),
          "start a copy");
  }

  void record(Stream stream, Event event) override {
    check(cudaEventRecord(native(event), use(stream)), "record an event");
  }

  void wait(Stream stream, Event event) override {
    check(cudaStreamWaitEvent(use(stream), native(event), 0), "order two streams");
  }

  void wait_on_host(Event event, const std::function<void()>& meanwhile) override {
    cudaError_t status = cudaEventQuery(native(event));
    for (; status == cudaErrorNotReady; status = cudaEventQuery(native(event))) {
      meanwhile();
      std::this_thread::yield();  // NCCL's proxy thread may share this rank's only core
    }
    check(status, "finish its work");
  }

  double seconds_between(Event first, Event second) override {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, native(first), native(second)), "read a time");
    return milliseconds / 1000.0;
  }

 private:
  static cudaEvent_t native(Event event) { return static_cast<cudaEvent_t>(event.handle); }

  // A launch fails unless the stream's GPU is current, and NCCL may have changed which one is.
  static cudaStream_t use(Stream stream) {
    select_gpu(stream.gpu);
    return static_cast<cudaStream_t>(stream.handle);
  }

  std::vector<std::function<void()>> releases_;
};

}  // namespace

VisibleGpus find_visible_gpus() {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0) {
    return {0, "no NVIDIA driver is installed"};
  }
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    return {0, cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status)};
  }
  return {count, ""};
}

std::string why_unusable(int gpu) {
  cudaError_t status = cudaSetDevice(gpu);
  if (status == cudaSuccess) {
    status = load_a_kernel();
  }
  return status == cudaSuccess ? "" : cudaGetErrorString(status);
}

GpuFacts describe_gpu(int gpu) {
  select_gpu(gpu);
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, gpu), "describe a GPU");
  GpuFacts facts{.model = properties.name, .multiprocessors = properties.multiProcessorCount};
  check(cudaMemGetInfo(&facts.free_bytes, &facts.memory_bytes), "read the free memory");

  int driver = 0;
  check(cudaDriverGetVersion(&driver), "read the driver's version");
  facts.cuda_driver_version = version_text(driver);
  facts.cuda_runtime_version = version_text(CUDART_VERSION);

  std::array<char, 32> bus_id{};
  check(cudaDeviceGetPCIBusId(bus_id.data(), bus_id.size(), gpu), "read a bus id");
  add_power_and_driver(bus_id.data(), facts);
  return facts;
}

void select_gpu(int gpu) {
  check(cudaSetDevice(gpu), "select a GPU");
}

std::unique_ptr<Device> open_cuda_device() {
  return std::make_unique<CudaDevice>();
}

}  // namespace stencil
