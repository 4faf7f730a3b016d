#include "certs/pki_folder.h"

#include <map>

#include "certs/authority.h"
#include "certs/issue.h"
#include "files/text_file.h"
#include "tests/tls/scratch.h"
#include "tls/pem.h"

namespace kubefront::certs {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;

std::map<std::string, std::string> contents(const fs::path& folder) {
  std::map<std::string, std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    files[entry.path().filename()] = entry.is_directory() ? "" : files::read_text(entry.path());
  }
  return files;
}

// The hardest change: new keys, from new CAs.
struct Replacement : ::testing::Test {
  Replacement() { write(old_set); }

  CertificateSet issue_from_new_cas(const std::string& name) const {
    create_authorities(scratch / name, kDefaultKeyType);
    return issue_set({{"api.example.com"}}, find_cas(scratch / name));
  }

  void write(const CertificateSet& set, FolderUpdate::Observer observer = {}) const {
    FolderUpdate update(folder, std::move(observer));
    write_set(update, set);
  }

  testing::Scratch scratch;
  fs::path folder = scratch / "pki";
  CertificateSet old_set = issue_from_new_cas("old");
  CertificateSet new_set = issue_from_new_cas("new");
};

TEST_F(Replacement, LeavesAWorkingSetWhereverItIsKilled) {
  int moments = 0;
  write(new_set, [&] {
    EXPECT_NO_THROW(read_set(folder)) << "at moment " << moments;
    ++moments;
  });
  EXPECT_GT(moments, 12);
  EXPECT_TRUE(holds_set(folder, new_set));
  EXPECT_EQ(tls::read_keys(folder / "server.key").size(), 1U);
  EXPECT_EQ(contents(folder).size(), 7U);
}

TEST_F(Replacement, RestoresTheOldSetWhereverItFails) {
  const auto before = contents(folder);
  int failing = 0;
  for (;; ++failing) {
    int moment = 0;
    const auto inject = [&] {
      if (moment++ == failing) throw Error("injected");
    };
    if (!fails_with("injected", [&] { write(new_set, inject); })) break;
    ASSERT_EQ(contents(folder), before) << "after failing at moment " << failing;
  }
  EXPECT_GT(failing, 12);
  EXPECT_TRUE(holds_set(folder, new_set));
}

TEST_F(Replacement, KeepsWorkingWhenTheKeyWasInTheCertificateFile) {
  scratch.write("pki/server.crt",
                tls::to_pem(old_set.serving.chain) + tls::to_pem(old_set.serving.key.get()));
  fs::remove(folder / "server.key");
  write(new_set, [&] { EXPECT_NO_THROW(read_set(folder)); });
  EXPECT_TRUE(holds_set(folder, new_set));
}

TEST_F(Replacement, ClearsWhatAKilledOneLeftAndExcludesAnother) {
  fs::create_directories(folder / ".staging/0.new");
  write(new_set, [&] { EXPECT_TRUE(fails_with("another command", [&] { write(old_set); })); });
  EXPECT_TRUE(holds_set(folder, new_set));
  EXPECT_FALSE(fs::exists(folder / ".staging"));
}

TEST_F(Replacement, KeepsAKeySharedWithItsGroupButNotWithEveryone) {
  fs::permissions(folder / "server.key", fs::perms{0640});
  fs::permissions(folder / "front-proxy-client.key", fs::perms{0644});
  write(new_set);
  EXPECT_EQ(fs::status(folder / "server.key").permissions(), fs::perms{0640});
  EXPECT_EQ(fs::status(folder / "front-proxy-client.key").permissions(), fs::perms{0600});
}

}  // namespace
}  // namespace kubefront::certs
