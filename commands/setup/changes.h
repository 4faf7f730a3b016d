#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace kubefront::setup {

// What `init` or `join` has done, and what the operator has yet to do. Each is one sentence.
struct Changes {
  // Leaves `edit` to the operator, who has changed that file.
  void leave_edit(const std::filesystem::path& file, const std::string& edit) {
    left.push_back(file.string() + " is yours, and stays as it is: " + edit + ".");
  }

  std::vector<std::string> made;
  std::vector<std::string> left;
};

// The host, or an image of one.
struct Target {
  // `path` is absolute.
  std::filesystem::path operator/(const std::filesystem::path& path) const {
    return root / path.relative_path();
  }
  bool is_image() const { return root != "/"; }

  // The instance's own paths, as they are inside.
  std::filesystem::path config_file() const;
  std::filesystem::path pki() const;
  std::filesystem::path state_dir() const;

  std::filesystem::path root = "/";
  bool runs_services = true;
  std::string cluster;  // empty for a host's single instance
};

// The rest throws Error.

// Writes a file that the operator may edit. Its first line holds a digest of the rest, so a later
// run can tell, and then leaves the file alone. False if it has left it so.
bool write_unless_edited(const std::filesystem::path& path, const std::string& text,
                         Changes& changes);

// Enables and starts a unit. If it runs already and `verb` is not empty, does that to it.
void bring_up(const std::string& unit, const std::string& verb, Changes& changes);
bool is_active(const std::string& unit);

}  // namespace kubefront::setup
