#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "../core/scratch_folder.h"
#include "core/error.h"
#include "core/text.h"
#include "formats/dump_folder.h"
#include "formats/open.h"

namespace whydiff {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

Tensor sample(DType type) { return Tensor::from_doubles(type, {2, 2}, std::vector{0.0, 1.0, 2.5, 7.0}); }

Names names_of(const TensorSource& source) {
  Names names;
  for (const TensorEntry& entry : source.entries) names.push_back(entry.name);
  return names;
}

/// Empty if everything can be read.
std::string failure_of(const std::string& path) {
  try {
    for (const TensorEntry& entry : open_tensors(path).entries) entry.open()->load();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

class Dump : public InScratchFolder {
 protected:
  void write(const Names& names, std::int64_t step = 1) const {
    DumpWriter writer(path("dump"));
    for (std::size_t i = 0; i < names.size(); ++i) writer.add(names[i], i * step, Role::output, sample(DType::f32));
    writer.commit("a test", DType::f16);
  }

  std::string failure_with_manifest(const std::string& text) const {
    write_file(path("dump/whydiff-dump.json"), text);
    return failure_of(path("dump"));
  }
};

TEST_F(Dump, KeepsEveryTypesValues) {
  const std::vector<std::pair<DType, DType>> written_and_read{
      {DType::bf16, DType::f32}, {DType::i4, DType::i8},   {DType::u4, DType::u8},   {DType::f16, DType::f16},
      {DType::f64, DType::f64},  {DType::i64, DType::i64}, {DType::u16, DType::u16}, {DType::boolean, DType::boolean}};
  DumpWriter writer(path("dump"));
  for (const auto& [type, stored] : written_and_read)
    writer.add(std::string(name_of(type)), 0, Role::input, sample(type));
  writer.add("empty", 1, Role::output, Tensor());
  EXPECT_FALSE(fs::exists(path("dump")));
  writer.commit("a test", std::nullopt);

  const TensorSource source = open_tensors(path("dump"));
  for (std::size_t i = 0; i < written_and_read.size(); ++i) {
    const auto [type, stored] = written_and_read[i];
    EXPECT_TRUE(identical(source.entries.at(i).open()->load(), converted(sample(type), stored))) << name_of(type);
  }
  EXPECT_TRUE(identical(source.entries.back().open()->load(), Tensor()));
  EXPECT_EQ(source.precision, std::nullopt);
}

TEST_F(Dump, KeepsAwkwardNamesInsideItsFolder) {
  const Names names{"a/b",
                    "a.b",
                    "A_b",
                    "../../up",
                    "..",
                    "",
                    "bad\xff\xfe",
                    std::string("n\0l", 3),
                    "\xc3\xa9\"\\[",
                    std::string(5000, 'x'),
                    "y" + std::string(5000, 'x')};
  write(names, 0);
  EXPECT_EQ(names_of(open_tensors(path("dump"))), names);
  EXPECT_EQ(failure_of(path("dump")), "");
  EXPECT_EQ(std::distance(fs::recursive_directory_iterator(path("")), {}), names.size() + 2);
}

TEST_F(Dump, RefusesAFolderThatIsInUse) {
  fs::create_directory(path("dump"));
  write({"x"});
  EXPECT_THROW(write({"x"}), Error);
}

TEST_F(Dump, FollowsFilesThatWereDeletedReplacedOrAdded) {
  write({"/a", "/b", "/c"});
  fs::remove(path("dump/out_0001__b.npy"));
  EXPECT_EQ(names_of(open_tensors(path("dump"))), (Names{"/a", "/c"}));
  EXPECT_TRUE(open_tensors(path("dump")).ordered);

  fs::rename(path("dump/out_0000__a.npy"), path("dump/extra.NPY"));
  write_file(path("dump/out_0002__c.npy"),
             File::open(WHYDIFF_SOURCE_DIR "/tests/cpp/formats/dump_v1/out_0000__ids.npy").read_all());
  const TensorSource edited = open_tensors(path("dump"));
  EXPECT_EQ(names_of(edited), (Names{"/c", "extra"}));
  EXPECT_EQ(edited.entries[0].open()->dtype(), DType::i64);
  EXPECT_FALSE(edited.ordered);

  fs::remove(path("dump/out_0002__c.npy"));
  EXPECT_FALSE(open_tensors(path("dump")).true_names);
}

TEST_F(Dump, RefusesANewerOrDamagedManifest) {
  write({"x"});
  EXPECT_THAT(failure_with_manifest(R"({"version": 2})"), HasSubstr("Upgrade whydiff"));
  EXPECT_THAT(failure_with_manifest(R"({"version": 1, "tensors": [{"name": "x", "file": "../x.npy"}]})"),
              HasSubstr("not directly in its folder"));
  EXPECT_THAT(failure_with_manifest(std::string(100000, '[')), HasSubstr("nested too deeply"));
  for (const char* text : {"", "[]", "{\"version\": 1", R"({"version": "1"})", R"({"version": 1, "tensors": [3]})"}) {
    EXPECT_THAT(failure_with_manifest(text), HasSubstr("whydiff-dump.json is damaged")) << text;
  }
}

TEST(StoredDump, OfVersionOneStillOpens) {
  const TensorSource source = open_tensors(WHYDIFF_SOURCE_DIR "/tests/cpp/formats/dump_v1");
  ASSERT_EQ(names_of(source), (Names{"ids", "/encoder/Add_output_0", "logits\xff"}));
  EXPECT_TRUE(source.ordered && source.true_names);
  EXPECT_EQ(source.precision, DType::bf16);
  EXPECT_EQ(source.entries[0].role, Role::input);
  EXPECT_EQ(source.entries[1].role, Role::intermediate);
  EXPECT_EQ(source.entries[2].role, Role::output);
  EXPECT_EQ(source.entries[1].index, 7);
  EXPECT_TRUE(identical(source.entries[1].open()->load(), sample(DType::f32)));
}

TEST_F(Dump, IsListedWithoutOpeningItsFiles) {
  write({"x", "y"});
  write_file(path("dump/out_0000__x.npy"), "");
  const TensorSource source = open_tensors(path("dump"));
  EXPECT_THROW(source.entries[0].open(), Error);
  EXPECT_EQ(source.entries[1].open()->shape(), (Shape{2, 2}));
}

TEST_F(Dump, AnyDamageGivesValuesOrAnErrorThatNamesTheFile) {
  write({"x"});
  fs::copy(WHYDIFF_SOURCE_DIR "/tests/cpp/formats/stored_and_deflated.npz", path("dump/pair.npz"));
  for (const std::string name : {"out_0000__x.npy", "whydiff-dump.json", "pair.npz"}) {
    const std::string file = path("dump/" + name);
    const std::string opened = name.ends_with(".json") ? path("dump") : file;
    const std::string whole = File::open(file).read_all();
    ASSERT_EQ(failure_of(opened), "");
    for (std::size_t length = 0; length + 1 < whole.size(); length += 3) {
      write_file(file, whole.substr(0, length));
      ASSERT_THAT(failure_of(opened), HasSubstr(name)) << length;
    }
    EXPECT_TRUE(rc::check([&] {
      std::string damaged = whole;
      for (int edits = *rc::gen::inRange(1, 6); edits > 0; --edits) {
        damaged[*rc::gen::resize(100, rc::gen::inRange<int>(0, whole.size()))] = *rc::gen::elementOf(whole + "\xff-9");
      }
      write_file(file, damaged);
      const std::string failure = failure_of(opened);
      RC_ASSERT(failure.empty() || failure.find(name) != std::string::npos);
    }));
    write_file(file, whole);
  }
}

}  // namespace
}  // namespace whydiff
