#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "files/error.h"

namespace kubefront::certs {

// Replaces several files of one folder, in order, each atomically. All content is on disk before
// the first file changes, and a failure undoes the steps before it. Holds the folder's lock for as
// long as it lives. Everything here throws Error.
class FolderUpdate {
 public:
  // Called before each write and each replacement; tests look at the folder from it, or throw.
  using Observer = std::function<void()>;

  class Busy : public Error {
   public:
    using Error::Error;
  };

  explicit FolderUpdate(std::filesystem::path folder, Observer observer = {});  // creates it
  FolderUpdate(const FolderUpdate&) = delete;
  FolderUpdate& operator=(const FolderUpdate&) = delete;
  ~FolderUpdate();

  const std::filesystem::path& folder() const { return folder_; }

  // One name may come several times. A file keeps the owner of the one it replaces, or takes the
  // folder's, so that root does not lock the service out.
  void add_public(const std::string& name, std::string_view content);
  // A new file takes after the file `like`, if there is one.
  void add_secret(const std::string& name, std::string_view content, const std::string& like = "");

  void commit();

 private:
  void stage(const std::string& name, std::string_view content, bool is_secret,
             const std::string& like = "");
  void replace(size_t step);
  void undo(size_t steps_done);
  std::filesystem::path staged(size_t step, const char* suffix) const;

  std::filesystem::path folder_;
  std::filesystem::path staging_;
  Observer observer_;
  int descriptor_ = -1;
  std::vector<std::string> names_;
  std::vector<bool> existed_;
};

}  // namespace kubefront::certs
