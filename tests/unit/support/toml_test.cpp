#include "runtime/support/toml.hpp"

#include "tests/unit/helpers.hpp"

namespace rankbind {
namespace {

std::string refusal_of(const std::string& text) {
  return refusal([&] { parse_toml(text, "site.toml"); });
}

std::string repeated(std::string_view piece, int times) {
  std::string text;
  for (int i = 0; i < times; ++i) {
    text += piece;
  }
  return text;
}

TEST(Toml, LowersKeysAndKeepsLines) {
  const toml::table table = parse_toml("\xef\xbb\xbf\r\n[[GPUs]]\r\nModel = 'A100'\r\n", "a");
  const toml::node* const model = table["gpus"][0]["model"].node();
  ASSERT_NE(model, nullptr);
  EXPECT_EQ(model->value<std::string>(), "A100");
  EXPECT_EQ(model->source().begin.line, 3);
  EXPECT_EQ(table["gpus"][0].node()->source().begin.line, 2);
}

TEST(Toml, RefusesKeysThatDifferOnlyInCase) {
  EXPECT_TRUE(mentions(refusal_of("memory = 1\nMemory = 2"), "site.toml, line 2: 'Memory'"));
}

TEST(Toml, NamesTheLineOfBadSyntax) {
  for (const char* line : {"a = b", "a = 'b", "[=a]", "[[\n", "[[[a]]]", "a = [}", "a = [1,}]",
                           "a = “b”", "é = 1", "a = \"\"\"\\\né\"\"\""}) {
    EXPECT_TRUE(mentions(refusal_of(std::string("ok = 1\n") + line), "site.toml, line 2: "));
  }
}

TEST(Toml, RefusesDeepNestingOfEveryKind) {
  const std::string key = repeated("a.", 200000) + "a";
  EXPECT_TRUE(mentions(refusal_of(key + " = 1"), "more than 16 parts"));
  EXPECT_TRUE(mentions(refusal_of("[" + key + "]"), "more than 16 parts"));
  EXPECT_TRUE(mentions(refusal_of("a = '''x''''\n[[" + key + "]]"), "more than 16 parts"));
  EXPECT_TRUE(mentions(refusal_of(repeated("\",=\".", 200000) + "a = 1"), "more than 16 parts"));
  EXPECT_TRUE(mentions(refusal_of("a = " + repeated("[", 200000)), "more than 16 deep"));
}

TEST(Toml, RefusesEndlessTables) {
  EXPECT_TRUE(mentions(refusal_of(repeated("[[a]]\n", 20001)), "line 20001: over the limit"));
}

TEST(Toml, LeavesStringsCommentsAndNumbersAlone) {
  const std::string marks = repeated("é.[{", 40);
  const toml::table table = parse_toml(
      fmt::format("# {0}\na = \"\\\"{0}\"\nb = '''\n{0}'''\nc = [\n[{1}],\n{{d = ''}}]\n[ e ]",
                  marks, repeated("1.5,", 40)),
      "a");
  EXPECT_EQ(table["a"].value<std::string>(), '"' + marks);
  EXPECT_EQ(table["b"].value<std::string>(), marks);
  EXPECT_EQ(table["c"][0][39].value<double>(), 1.5);
}

}  // namespace
}  // namespace rankbind
