#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <random>
#include <string>

namespace whydiff {

/// Gives each test an empty folder.
class InScratchFolder : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(std::filesystem::create_directory(folder_)); }
  void TearDown() override {
    // On Windows, a file that a test still maps cannot be removed.
    std::error_code in_use;
    std::filesystem::remove_all(folder_, in_use);
  }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }

 private:
  std::string folder_ = testing::TempDir() + "whydiff-test-" + std::to_string(std::random_device()());
};

}  // namespace whydiff
