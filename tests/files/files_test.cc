#include <fmt/core.h>

#include <cstdlib>

#include "files/text_file.h"
#include "files/yaml_file.h"
#include "tests/files/encodings.h"
#include "tests/files/refusal.h"

namespace kubefront::files {
namespace {

namespace fs = std::filesystem;

class TextFile : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "files-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
  }
  void TearDown() override { fs::remove_all(folder); }

  fs::path folder;
};

TEST_F(TextFile, ReadsThroughLinksAsKubernetesMountsThem) {
  create_directory(folder / "..2026");
  write_atomically(folder / "..2026/a", "text", 0644);
  create_symlink("..2026", folder / "..data");
  create_symlink("..data/a", folder / "a");
  EXPECT_EQ(read_text(folder / "a"), "text");
  EXPECT_TRUE(refuses("too large", [&] { read_text(folder / "a", 3); }));
  EXPECT_TRUE(refuses("name a file", [&] { read_text(folder); }));
  fs::remove(folder / "..data");
  EXPECT_TRUE(refuses("target is missing", [&] { read_text(folder / "a"); }));
}

TEST_F(TextFile, GivesTheSameAsciiHoweverItWasSaved) {
  std::vector<std::string> saved = wide_encodings(u"a\r\nb\r\n");
  saved.insert(saved.end(), {"a\r\nb\r\n", "a\rb\r", "a\r\r\nb\n\x1A", "\uFEFFa\n\uFEFFb\n"});
  for (const std::string& bytes : saved) {
    write_atomically(folder / "a", bytes, 0644);
    EXPECT_EQ(read_text(folder / "a"), "a\nb\n") << testing::PrintToString(bytes);
    EXPECT_EQ(read_bytes(folder / "a"), bytes);
  }
}

TEST_F(TextFile, ReplacesWholeAndLeavesNothingBehind) {
  write_atomically(folder / "a", "old", 0644);
  write_atomically(folder / "a", "new", 0600);
  EXPECT_EQ(read_text(folder / "a"), "new");
  EXPECT_EQ(status(folder / "a").permissions(), fs::perms(0600));
  create_directory(folder / "b");
  EXPECT_TRUE(refuses("cannot write", [&] { write_atomically(folder / "b", "x", 0600); }));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 2);
}

TEST(Yaml, GivesTheSameTreeHoweverItWasSaved) {
  std::vector<std::string> saved = {
      "a:\r\n  b: é\r\n  c: č上\r\n", "a:\r  b: é\r  c: č上\r", "a:\r\r\n  b: é\n  c: č上\n\x1A",
      "\uFEFF# one\n\uFEFFa:\n  b: é\n  c: č上", "# caf\xE9\na: # \xE9\n  b: é\n  c: č上\n"};
  // In UTF-16, these letters hold the bytes of a line feed, a carriage return and a tab.
  for (const char16_t* text :
       {u"a:\n  b: é\n  c: č上\n", u"# ऊ 三\r\na:\r\n  b: é\r\n  c: \"č上\"\r\n",
        u"a:\r\n\tb: é\r\n\r\n\t# note\r\n\tc: 'č上'",
        u"{\n\t\"a\": {\"b\": \"é\",\n  \"c\": \"č上\"}\n}"}) {
    for (const std::string& bytes : wide_encodings(text)) saved.push_back(bytes);
  }
  for (const std::string& bytes : saved) {
    const YAML::Node a = parse_yaml(bytes, "f").at(0)["a"];
    EXPECT_EQ(a["b"].Scalar() + a["c"].Scalar(), "éč上") << testing::PrintToString(bytes);
  }
  EXPECT_EQ(parse_yaml({"\xFF\xFE\xAC\x20\x3D\xD8\x00\xDE", 8}, "f").at(0).Scalar(), "€\U0001F600");
}

TEST(Yaml, NamesTheLineAndTheCauseInEveryEncoding) {
  for (const auto& test : std::initializer_list<std::pair<const char16_t*, const char*>>{
           {u"a: 1\r\nb: \"x\r\nc: 2\r\n", "f:2: a quote at or after this line is never closed"},
           {u"a:\r\n  b:\r\n\tc: 2\r\n", "f:3: line 3 is indented with a tab"},
           {u"a:\r\n  b: 1\r\n  \tc: 2\r\n", "f:3: this line is indented with a tab"},
       }) {
    for (const std::string& bytes : wide_encodings(test.first)) {
      EXPECT_TRUE(refuses(test.second, [&] { parse_yaml(bytes, "f"); }));
    }
  }
}

TEST(Yaml, GivesTheSameTreeHoweverItWasTyped) {
  for (const char* text : {
           "a:\n  b: 1\n  c:\n  - d: x\n    e: y",
           "---\n---\n# note\na: {b: '1', c: [{d: x, e: \"y\"}]}\n...\n---\n",
           "a:\n\tb:\t1\t\n\t\n\tc:\n\t\t- d: x\t# note\n\t\t  e: y\n",
           "z:\n    y: 1\na:\n\tb: 1\n\tc:\n\t- d: x\n\t\te: y\n",
           "a:\n  b: 1\n \t\n\t# note\n  c: [{d: x, e: y}]\n",
           "a:\n\u00A0\u00A0b:\u00A01\n  c: [{d: x, e: y}]\n",
           "{\n\t\"a\": {\"b\": 1,\n  \"c\": [{\"d\": \"x\", \"e\": \"y\"}]}\n}",
           "p: &p {d: x, e: no}\nq: &q {<<: *p, e: y}\na: {b: 1, c: [{<<: [*q, {d: no}]}]}",
       }) {
    const std::vector<YAML::Node> documents = parse_yaml(text, "f");
    ASSERT_EQ(documents.size(), 1) << text;
    const YAML::Node a = documents[0]["a"];
    EXPECT_EQ(a["b"].Scalar(), "1") << text;
    EXPECT_EQ(a["c"][0].size(), 2) << text;
    EXPECT_EQ(a["c"][0]["d"].Scalar() + a["c"][0]["e"].Scalar(), "xy") << text;
  }
  EXPECT_TRUE(parse_yaml("", "f").empty());
  EXPECT_EQ(parse_yaml("a: |\n  x\n  \ty", "f")[0]["a"].Scalar(), "x\n\ty\n");
}

TEST(Yaml, NamesTheLineAndTheCause) {
  for (const auto& test : std::initializer_list<std::pair<const char*, const char*>>{
           {"a: 1\nb: 2\n'a': 3", "f:3: duplicate key \"a\", first given on line 1"},
           {"a:\n- {b: 1,\n   b: 1}", "f:3: duplicate key"},
           {"a:\n  b:\n\tc: 2", "f:3: line 3 is indented with a tab, but line 2 with spaces"},
           {"- a:\n\tb: 1",
            "f:2: with this tab, the line could be under the key above or beside it"},
           {"```yaml\na: 1\n```", "f:1: this is a Markdown fence"},
           {"a:\n  b: 1\n  \tc: 2", "f:3: this line is indented with a tab"},
           {"a: 1\nb: \"x\nc: 2\n", "f:2: a quote at or after this line is never closed"},
           {"a: 1\n b: 2", "f:2: not valid YAML"},
           {"a: [1, 2\n", "closing bracket"},
           {"a: 1\nb: *nowhere", "f:2: not valid YAML"},
           {"a: {{ name }}", "template"},
           {"a: {<<: 1}", "<< takes a mapping"},
           {",", "f:1: unexpected text"},
       }) {
    EXPECT_TRUE(refuses(test.second, [&] { parse_yaml(test.first, "f"); })) << test.first;
  }
}

std::string repeat(std::string_view text, size_t times) {
  std::string repeated;
  while (times-- > 0) repeated += text;
  return repeated;
}

std::string alias_bomb(const std::string& seed) {
  std::string text = "a0: &a0 " + seed + "\n";
  for (int i = 1; i < 12; ++i) {
    text += fmt::format("a{0}: &a{0} [{1}]\n", i, repeat(fmt::format("*a{},", i - 1), 10));
  }
  return text;
}

TEST(Yaml, RefusesWhatIsHugeOrDeep) {
  for (const auto& test : std::initializer_list<std::pair<std::string, const char*>>{
           {repeat("# note\n", 200'000), "too large"},
           {repeat("[", 100'000), "levels deep"},
           {repeat("- ", 10'000), "levels deep"},
           {"a: &a [*a]", "levels deep"},
           {"a: &a {<<: *a}", "levels deep"},
           {alias_bomb("x"), "too large"},
           {alias_bomb(repeat("x", 10'000)), "aliases are expanded"},
       }) {
    EXPECT_TRUE(refuses(test.second, [&] { parse_yaml(test.first, "f"); }));
  }
}

}  // namespace
}  // namespace kubefront::files
