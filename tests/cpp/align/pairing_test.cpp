#include "align/pairing.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <set>

#include "sources.h"

namespace whydiff {
namespace {

using namespace align_facts;

Pairing paired(const Names& reference, const Names& target) {
  return pair_tensors(folder_of(reference), folder_of(target));
}

/// "reference=target ...".
std::string partners(const Pairing& pairing) {
  Names parts;
  for (const TensorPair& pair : pairing.pairs) parts.push_back(pair.reference.name + "=" + pair.target.name);
  return joined(parts, " ");
}

/// "index:name ...", with "<" after an input and ">" after an output, and "?" first if the order is unknown.
std::string outline(const Pairing& pairing) {
  Names parts;
  for (const TensorPair& pair : pairing.pairs) {
    const char* role = pair.role == Role::input ? "<" : pair.role == Role::output ? ">" : "";
    parts.push_back(fmt::format("{}:{}{}", pair.index, pair.name, role));
  }
  return (pairing.ordered ? "" : "? ") + joined(parts, " ");
}

std::string outline(const Names& names) { return outline(paired(names, names)); }

TEST(Pairing, DropsCountersAndDevicesAndSaysSo) {
  const Pairing pairing = paired({"out_0000__input_CPU", "out_0130__model_Resize_CPU", "out_0131__model_Relu_CPU"},
                                 {"out_0000__input_NPU", "out_0132__model_Resize_NPU", "out_0133__model_Relu_NPU"});
  EXPECT_EQ(outline(pairing), "0:input< 132:model_Resize 133:model_Relu");
  const WordsIgnored words = noted<WordsIgnored>(pairing.notes).at(0);
  EXPECT_EQ(words.reference, SharedWords{.end = "CPU"});
  EXPECT_EQ(words.target, SharedWords{.end = "NPU"});
}

TEST(Pairing, FindsAnyDeviceAtEitherEndOrOnOneSide) {
  const std::vector<Names> targets{{"1_a_hailo8", "2_b_hailo8"}, {"1_a", "2_b"},
                                   {"npu_1_a", "npu_2_b"},       {"out_1__acme_a", "out_2__acme_b"},
                                   {"1.a.cuda_0", "2.b.cuda_0"}, {"acme_out_001_a", "acme_out_002_b"},
                                   {"fp16_1_a", "fp16_2_b"},     {"tensor1-a-ort-fp16", "tensor2-b-ort-fp16"}};
  for (const Names& target : targets) {
    EXPECT_EQ(outline(paired({"out_7__a_host", "out_10__b_host"}, target)), "1:a 2:b") << target[0];
  }
}

TEST(Pairing, ToleratesFilesWithoutTheDevice) {
  EXPECT_EQ(outline(paired({"input", "1_a_host"}, {"input", "1_a_board"})), "0:input< 1:a");
  EXPECT_EQ(outline({"0_input_CPU", "1_a_CPU"}), "0:input< 1:a");
}

TEST(Pairing, DoesNotTakePartOfANameForADevice) {
  EXPECT_EQ(partners(paired({"a", "b", "c", "a_relu"}, {"a_relu", "b_relu", "c_relu"})), "a_relu=a_relu");
  EXPECT_EQ(partners(paired({"attn_0", "mlp_0"}, {"attn_1", "mlp_1"})), "");
  EXPECT_EQ(partners(paired({"model_conv"}, {"model_relu"})), "");
  EXPECT_EQ(partners(paired({"layer_1_conv", "layer_2_relu"}, {"layer_3_conv", "layer_4_relu"})), "");
  EXPECT_EQ(partners(paired({"conv1_1", "x"}, {"conv11", "x"})), "x=x");
}

TEST(Pairing, DropsDatesAndShapesButNotWhatResemblesThem) {
  EXPECT_EQ(outline({"2001_1012_CPU", "2002_1013_CPU"}), "2001:1012 2002:1013");
  EXPECT_EQ(outline({"1_a", "2_b_1x7", "3_c"}), "1:a 2:b_1x7 3:c");
  EXPECT_EQ(noted<ShapesInNamesIgnored>(paired({"a_1x7", "b_2x3x4"}, {"a", "b"}).notes).size(), 1);
}

TEST(Pairing, IgnoresSanitising) {
  EXPECT_EQ(partners(paired({"_model_enc.0_Conv:0", "x"}, {"model_enc_0_conv_0", "x"})),
            "_model_enc.0_Conv:0=model_enc_0_conv_0 x=x");
  EXPECT_EQ(partners(paired({"X_CPU", "x_CPU"}, {"X_NPU", "x_NPU"})), "X_CPU=X_NPU x_CPU=x_NPU");
}

TEST(Pairing, PairsFilesThatHaveOnlyANumberByIt) {
  const Pairing pairing =
      paired({"out_001_CPU", "out_002_CPU", "out_010_CPU"}, {"out_10_NPU", "out_2_NPU", "out_3_NPU"});
  EXPECT_EQ(partners(pairing), "out_002_CPU=out_2_NPU out_010_CPU=out_10_NPU");
  EXPECT_EQ(pairing.unpaired_reference, Names{"out_001_CPU"});
  EXPECT_EQ(pairing.unpaired_target, Names{"out_3_NPU"});
}

TEST(Pairing, PairsARecurringNameByNumberWhereTheNumberingAgrees) {
  EXPECT_EQ(partners(paired({"0_in_CPU", "1_Relu_CPU", "3_Relu_CPU"}, {"0_in_NPU", "3_Relu_NPU", "5_Relu_NPU"})),
            "0_in_CPU=0_in_NPU 3_Relu_CPU=3_Relu_NPU");
}

TEST(Pairing, PairsARecurringNameInOrderWhereTheNumberingDiffers) {
  const Pairing pairing = paired({"0_a_CPU", "1_Relu_CPU", "3_Relu_CPU"}, {"2_a_NPU", "3_Relu_NPU", "5_Relu_NPU"});
  EXPECT_EQ(partners(pairing), "0_a_CPU=2_a_NPU 1_Relu_CPU=3_Relu_NPU 3_Relu_CPU=5_Relu_NPU");
  EXPECT_EQ(noted<PairedInOrder>(pairing.notes).at(0).names, Names{"Relu"});
}

TEST(Pairing, LeavesAmbiguousNamesUnpaired) {
  const Pairing recurring = paired({"0_a_CPU", "1_Relu_CPU", "3_Relu_CPU"}, {"2_a_NPU", "3_Relu_NPU"});
  EXPECT_EQ(partners(recurring), "0_a_CPU=2_a_NPU");
  EXPECT_EQ(noted<AmbiguousNames>(recurring.notes).at(0).names, Names{"Relu"});

  const Pairing sanitised = pair_tensors(recording_of({"x", "a.b", "a/b"}), folder_of({"x", "a_b"}));
  EXPECT_EQ(partners(sanitised), "x=x");
  EXPECT_EQ(noted<AmbiguousNames>(sanitised.notes).size(), 1);
}

TEST(Pairing, PairsARecordingWithAHandWrittenDump) {
  const TensorSource recording = recording_of({"x", "/0/Conv_output_0", "/1/Relu_output_0", "7"});
  EXPECT_EQ(outline(pair_tensors(recording, folder_of({"out_05__0_Conv_NPU", "out_04__x_NPU", "out_09__7_NPU"}))),
            "4:x< 5:/0/Conv_output_0 9:7>");
  EXPECT_EQ(partners(pair_tensors(recording, folder_of({"0007"}))), "");
  EXPECT_EQ(partners(pair_tensors(recording_of({"/0/conv", "/1/conv"}), folder_of({"1_conv"}))), "/1/conv=1_conv");
  EXPECT_EQ(partners(pair_tensors(recording_of({"x", "a.b"}), recording_of({"x", "a_b"}))), "x=x");
}

TEST(Pairing, KeepsARecordingsOrderUnlessAnAddedFileIsPaired) {
  TensorSource extended = recording_of({"x", "b", "a"});
  extended.entries.push_back({"extra"});
  extended.ordered = false;
  EXPECT_EQ(outline(pair_tensors(extended, recording_of({"x", "b", "a"}))), "0:x< 1:b 2:a>");
  EXPECT_FALSE(pair_tensors(extended, extended).ordered);
}

TEST(Pairing, PairsTwoLoneFilesWhateverTheirNames) {
  const TensorSource a{"a.npy", {{"a", "a.npy"}}};
  const TensorSource b{"b.npy", {{"b", "b.npy"}}};
  EXPECT_EQ(outline(pair_tensors(a, b)), "0:a");
  EXPECT_EQ(partners(paired({"a"}, {"b"})), "");
}

TEST(Order, ComesFromNumbersInNames) {
  EXPECT_EQ(outline({"10_b", "2_a"}), "2:a 10:b");
  EXPECT_EQ(outline({"input", "layer10", "layer2", "output"}), "0:input< 1:layer2 2:layer10 3:output");
  EXPECT_EQ(outline({"out_0__conv", "out_0__input", "out_1__b"}), "0:input< 0:conv 1:b");
}

TEST(Order, IsNotClaimedWithoutEvidence) {
  EXPECT_EQ(outline({"conv", "input", "output", "relu"}), "? 0:input< 1:conv 2:output> 3:relu");
  EXPECT_EQ(outline({"conv1", "conv2", "fc1"}), "? 0:conv1 1:conv2 2:fc1");
  EXPECT_EQ(outline({"output_0", "output_1"}), "? 0:output_0> 1:output_1>");
  EXPECT_EQ(outline({"0.bn", "0.conv", "1.bn", "1.conv"}), "? 0:0.bn 1:0.conv 2:1.bn 3:1.conv");
  EXPECT_FALSE(paired({"1_a", "2_b", "logits"}, {"1_a", "2_b", "logits"}).ordered);
}

TEST(Order, ComesFromAnArchiveUnlessNumbersOrAnotherArchiveDisagree) {
  EXPECT_EQ(outline(pair_tensors(archive_of({"z", "a"}), folder_of({"a", "z"}))), "0:z 1:a");
  const TensorSource alphabetical = archive_of({"layer1", "layer10", "layer2"});
  EXPECT_EQ(outline(pair_tensors(alphabetical, alphabetical)), "0:layer1 1:layer2 2:layer10");
  EXPECT_FALSE(pair_tensors(archive_of({"z", "a"}), archive_of({"a", "z"})).ordered);
}

TEST(Order, OfAnArchiveNeverMakesItsOutputAnInnerTensor) {
  const TensorSource input_last = archive_of({"hidden", "output", "input"});
  EXPECT_EQ(outline(pair_tensors(input_last, input_last)), "0:input< 1:hidden 2:output");
  const TensorSource output_first = archive_of({"output", "hidden"});
  EXPECT_EQ(outline(pair_tensors(output_first, output_first)), "? 0:hidden 1:output>");
}

TEST(Roles, InputsAreThoseThatPlainlySaySo) {
  for (const char* name : {"input", "input_0", "input.1", "inputs", "input_ids", "model_input", "INPUT"}) {
    EXPECT_EQ(paired({name, "y"}, {name, "y"}).pairs[0].role, Role::input) << name;
  }
  for (const char* name : {"input_layernorm", "conv_input", "input.4"}) {
    EXPECT_EQ(paired({name, "y"}, {name, "y"}).pairs[0].role, Role::unknown) << name;
  }
  EXPECT_EQ(outline({"input_0", "input_1", "input_2", "input_8"}), "? 0:input_0< 1:input_1< 2:input_2< 3:input_8");
}

TEST(Roles, SeveralOutputsMayShareTheLastPlace) {
  const TensorSource archive = archive_of({"hidden", "output_0", "output_1"});
  EXPECT_EQ(outline(pair_tensors(archive, archive)), "0:hidden 1:output_0> 2:output_1>");
  EXPECT_EQ(outline({"out_1__a", "out_2__TopK_0", "out_2__TopK_1"}), "1:a 2:TopK_0> 2:TopK_1>");
}

TEST(Roles, AMissingOutputIsListed) {
  EXPECT_EQ(paired({"1_a", "2_b", "10_c", "labels"}, {"1_a"}).unpaired_outputs, Names{"10_c"});
  EXPECT_EQ(paired({"layer1", "layer2", "stray"}, {"layer1"}).unpaired_outputs, Names{"layer2"});
  EXPECT_EQ(paired({"a", "b", "output"}, {"a", "b"}).unpaired_outputs, Names{"output"});
  EXPECT_EQ(paired({"1_a", "2_b", "3_c"}, {"1_a", "3_c"}).unpaired_outputs, Names{});
  EXPECT_EQ(pair_tensors(recording_of({"x", "h", "y"}), folder_of({"x"})).unpaired_outputs, Names{"y"});
  EXPECT_EQ(pair_tensors(folder_of({"x"}), recording_of({"x", "h", "y"})).unpaired_outputs, Names{"y"});
}

TEST(Pairing, AnswersToWhatAUserWouldType) {
  const TensorPair pair = paired({"out_1__model_Conv_CPU"}, {"out_2__model_Conv_NPU"}).pairs.at(0);
  for (const char* typed : {"model_Conv", "/model/Conv", "/model/Conv_output_0", "out_2__model_Conv_NPU.npy"}) {
    EXPECT_TRUE(is_called(pair, typed)) << typed;
  }
  for (const char* typed : {"Conv", "model_Conv_1", ""}) EXPECT_FALSE(is_called(pair, typed)) << typed;
}

TEST(Pairing, PairsTwentyThousandTensors) {
  Names reference;
  Names target;
  for (int i = 0; i < 20000; ++i) {
    const std::string name = i % 2 == 0 ? "Relu" : fmt::format("model_layers_{}_MatMul", i);
    reference.push_back(fmt::format("out_{:04}__{}_CPU", i, name));
    target.push_back(fmt::format("out_{}__{}_board", i + 7, name));
  }
  const Pairing pairing = paired(reference, target);
  ASSERT_EQ(pairing.pairs.size(), 20000);
  for (int i = 0; i < 20000; ++i) {
    ASSERT_EQ(pairing.pairs[i].reference.name, reference[i]);
    ASSERT_EQ(pairing.pairs[i].target.name, target[i]);
  }
}

Names arbitrary_names() {
  std::set<std::string> names;
  const Names pieces{"out", "_", "__", ".", "0", "007", "12", "a", "Relu", "NPU", "input", "output", "\xff", "#"};
  for (const auto& choices : *rc::gen::resize(8, rc::gen::arbitrary<std::vector<std::vector<int>>>())) {
    std::string name;
    for (const unsigned choice : choices) name += pieces[choice % pieces.size()];
    names.insert(name);
  }
  return {names.begin(), names.end()};
}

TEST(Pairing, AccountsForEveryNameOnceAndPairsIdenticalOnes) {
  EXPECT_TRUE(rc::check([] {
    const Names reference = arbitrary_names();
    const Names target = arbitrary_names();
    const Pairing pairing = paired(reference, target);
    std::multiset<std::string> references(pairing.unpaired_reference.begin(), pairing.unpaired_reference.end());
    std::multiset<std::string> targets(pairing.unpaired_target.begin(), pairing.unpaired_target.end());
    for (const std::string& name : pairing.unpaired_reference) RC_ASSERT(std::ranges::count(target, name) == 0);
    for (const TensorPair& pair : pairing.pairs) {
      RC_ASSERT(pair.reference.name == pair.target.name || std::ranges::count(target, pair.reference.name) == 0);
      references.insert(pair.reference.name);
      targets.insert(pair.target.name);
    }
    RC_ASSERT(std::ranges::equal(references, reference) && std::ranges::equal(targets, target));
  }));
}

}  // namespace
}  // namespace whydiff
