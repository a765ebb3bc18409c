// Models are untrusted. Each conformance case is damaged at random, and must then give a result, an Error or a
// refusal. Under the sanitizers, this finds a missing check.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <random>

#include "core/deadline.h"
#include "ir/onnx/reader.h"
#include "support.h"

namespace whydiff::exact {
namespace {

namespace fs = std::filesystem;

constexpr int kTrialsPerCase = 30;
/// Either small, or so large that no allocation is tried.
constexpr std::array<std::int64_t, 10> kIntegers{INT64_MIN, INT64_MIN + 1, -7, -2, -1, 0, 1, 2, 5, INT64_MAX};
constexpr std::array<double, 7> kReals{kNotANumber, kInfinity, -kInfinity, 0, -1, 0.3, 1e30};

class Damage {
 public:
  void apply(Node& node, std::map<std::string, Value>& values) {
    if (!node.attributes.empty() && below(3) == 0) {
      to_attribute(std::next(node.attributes.begin(), below(std::ssize(node.attributes)))->second);
    } else if (!node.inputs.empty()) {
      std::string& name = node.inputs[below(std::ssize(node.inputs))];
      if (below(12) == 0) name.clear();
      if (values.contains(name)) values[name] = Value(damaged(values[name].tensor));
    }
  }

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

 private:
  std::int64_t integer() { return kIntegers[below(kIntegers.size())]; }
  double real() { return kReals[below(kReals.size())]; }

  void to_list(Ints& list, std::int64_t entry) {
    if (list.empty() || below(4) == 0) {
      list.insert(list.begin() + below(std::ssize(list) + 1), entry);
    } else if (below(3) == 0) {
      list.erase(list.begin() + below(std::ssize(list)));
    } else {
      list[below(std::ssize(list))] = entry;
    }
  }

  void to_attribute(Attribute& attribute) {
    if (auto* number = std::get_if<std::int64_t>(&attribute)) *number = integer();
    if (auto* number = std::get_if<double>(&attribute)) *number = real();
    if (auto* list = std::get_if<Ints>(&attribute)) to_list(*list, integer());
    if (auto* text = std::get_if<std::string>(&attribute); text != nullptr && !text->empty())
      text->erase(below(std::ssize(*text)), 1);
  }

  Tensor damaged(const Tensor& tensor) {
    if (below(8) == 0) return converted(tensor, is_float(tensor.dtype()) ? DType::i64 : DType::f32);
    if (tensor.size() == 0 || below(2) == 0) {
      Shape shape = tensor.shape();
      to_list(shape, below(4));
      return below(8) == 0 ? Tensor(tensor.dtype(), {}) : Tensor(tensor.dtype(), shape);
    }
    if (is_float(tensor.dtype())) {
      Doubles elements = doubles_of(Value(tensor));
      elements[below(tensor.size())] = real();
      return Tensor::from_doubles(tensor.dtype(), tensor.shape(), elements);
    }
    Ints elements = ints_of(Value(tensor));
    elements[below(tensor.size())] = integer();
    return Tensor::from_integers(tensor.dtype(), tensor.shape(), elements);
  }

  std::mt19937_64 random_{1};
};

TEST(DamagedCases, NeverCrash) {
  const char* root = std::getenv("ONNX_TEST_DATA");
  ASSERT_NE(root, nullptr) << "set ONNX_TEST_DATA to onnx/backend/test/data in the onnx package";
  std::vector<fs::path> folders(fs::directory_iterator(fs::path(root) / "node"), {});
  std::sort(folders.begin(), folders.end());
  Damage damage;
  int errors = 0;
  for (const fs::path& folder : folders) {
    const Model model = read_onnx((folder / "model.onnx").string());
    if (model.graph.nodes.size() != 1) continue;
    std::map<std::string, Value> inputs;
    for (std::size_t i = 0; i < model.graph.inputs.size(); ++i) {
      if (!model.graph.inputs[i].dtype) continue;
      if (const auto tensor = read_tensor_proto((folder / fmt::format("test_data_set_0/input_{}.pb", i)).string()))
        inputs[model.graph.inputs[i].name] = Value(*tensor);
    }
    for (int trial = 0; trial < kTrialsPerCase; ++trial) {
      Node node = model.graph.nodes.front();
      std::map<std::string, Value> values = inputs;
      for (std::int64_t count = damage.below(2); count >= 0; --count) damage.apply(node, values);
      try {
        // A damaged Loop may be endless, and its million iterations take minutes under the sanitizers.
        const Deadline deadline(Deadline::in(1));
        run_node(model, node, values);
      } catch (const DeadlinePassed&) {
        continue;
      } catch (const Error&) {
        ++errors;
      } catch (const Unsupported&) {
        continue;
      }
    }
  }
  EXPECT_GT(errors, 1000) << "the damage no longer reaches the checks";
}

}  // namespace
}  // namespace whydiff::exact
