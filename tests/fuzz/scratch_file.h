#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "tests/fuzz/fuzz.h"

// For readers that take a path: the one file of a folder that lasts as long as this object.
class ScratchFile {
 public:
  ScratchFile() { require(mkdtemp(folder_.data()) != nullptr, "a scratch folder can be made"); }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::filesystem::path write(std::string_view content) const {
    const std::string path = folder_ + "/input";
    std::filesystem::remove(path);  // ext4 flushes a file that is truncated and written again
    std::ofstream(path, std::ios::binary) << content;
    return path;
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "kubefront-fuzz-XXXXXX";
};
