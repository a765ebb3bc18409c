// Runs frames through a pool of OpenVINO requests: openvino_pool MODEL FRAMES [DEVICE]
// The model has one f32 input of a fixed shape. Every value of frame n is n, and the sum of each output is printed.

#include <algorithm>
#include <iostream>
#include <numeric>
#include <openvino/runtime/core.hpp>
#include <vector>
#include <whydiff/request_pool.hpp>

namespace {

std::vector<double> run_frames(ov::CompiledModel& model, std::size_t frames) {
  // Ahead of the pool, so that it outlives the jobs that write to it.
  std::vector<double> sums(frames);
  whydiff::RequestPool<ov::InferRequest> pool(model.get_property(ov::optimal_number_of_infer_requests),
                                              [&] { return model.create_infer_request(); });
  for (std::size_t frame = 0; frame < frames; ++frame) {
    auto request = pool.wait_for_idle();
    ov::Tensor input = request->get_input_tensor();
    std::fill_n(input.data<float>(), input.get_size(), static_cast<float>(frame));
    request->start_async();
    pool.submit(std::move(request), [&sums, frame](ov::InferRequest& started) {
      started.wait();
      ov::Tensor output = started.get_output_tensor();
      sums[frame] = std::accumulate(output.data<float>(), output.data<float>() + output.get_size(), 0.0);
    });
  }
  pool.wait_all();
  return sums;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: openvino_pool MODEL FRAMES [DEVICE]\n";
    return 2;
  }
  try {
    ov::Core core;
    ov::CompiledModel model = core.compile_model(std::string(argv[1]), argc > 3 ? argv[3] : "CPU",
                                                 ov::hint::performance_mode(ov::hint::PerformanceMode::THROUGHPUT));
    for (const double sum : run_frames(model, std::stoul(argv[2]))) std::cout << sum << '\n';
  } catch (const std::exception& error) {
    std::cerr << "openvino_pool: " << error.what() << '\n';
    return 1;
  }
}
