#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pugixml.hpp>

#include "cli/cases/comparison.h"
#include "cli/commands/commands.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

// Its texts are printable, which also makes them legal in XML.
struct CaseResult {
  std::string name;
  int line;
  std::vector<std::string> differences;
};

void writeJunit(const std::string& path, const std::string& casesFile, const std::vector<CaseResult>& results,
                size_t failures) {
  pugi::xml_document document;
  pugi::xml_node all = document.append_child("testsuites");
  pugi::xml_node suite = all.append_child("testsuite");
  for (pugi::xml_node node : {all, suite}) {
    node.append_attribute("name") = casesFile.c_str();
    node.append_attribute("tests") = results.size();
    node.append_attribute("failures") = failures;
    node.append_attribute("errors") = 0;
  }
  for (const CaseResult& result : results) {
    pugi::xml_node node = suite.append_child("testcase");
    node.append_attribute("name") = result.name.c_str();
    node.append_attribute("classname") = casesFile.c_str();
    node.append_attribute("file") = casesFile.c_str();
    node.append_attribute("line") = result.line;
    if (result.differences.empty()) continue;
    pugi::xml_node failure = node.append_child("failure");
    failure.append_attribute("message") = result.differences.front().c_str();
    failure.text() = fmt::to_string(fmt::join(result.differences, "\n")).c_str();
  }
  if (!document.save_file(path.c_str(), "  "))
    throw Problem("cannot write " + inQuotes(path),
                  "check that its folder exists, and that this user may write there");
}

}  // namespace

int test(const Arguments& arguments) {
  for (const std::string& input : {arguments.file, arguments.config}) {
    if (std::error_code missing; std::filesystem::equivalent(arguments.junit, input, missing))
      throw Problem("--junit would overwrite " + inQuotes(input), "name another file, such as report.xml");
  }
  Diagnostics ofConfig(arguments.config);
  const auto config = loadConfig(arguments.config, false, ofConfig);
  if (!config) return failed;
  const RoutingTable table{Plan(*config)};
  const std::string file = printable(arguments.file);
  Diagnostics diagnostics(arguments.file);
  const std::vector<TestCase> cases = readCases(arguments.file, table.plan(), diagnostics);
  if (diagnostics.errors() > 0) {
    fmt::print(stderr, "{}{}: {}.\n", diagnostics.report(), file, counted(diagnostics.errors(), "error"));
    return failed;
  }
  std::vector<CaseResult> results;
  size_t failures = 0;
  for (const TestCase& one : cases) {
    CaseResult& result =
        results.emplace_back(CaseResult{printable(one.name), one.at.line, differencesOf(one, table)});
    for (std::string& difference : result.differences) difference = printable(difference);
    if (result.differences.empty()) {
      emit(fmt::format("ok    {}\n", result.name));
      continue;
    }
    ++failures;
    emit(fmt::format("FAIL  {} ({}:{})\n      {}\n", result.name, file, result.line,
                     fmt::join(result.differences, "\n      ")));
  }
  emit(fmt::format("{} passed, {} failed.\n", results.size() - failures, failures));
  if (!arguments.junit.empty()) writeJunit(arguments.junit, file, results, failures);
  return failures == 0 ? succeeded : failed;
}

}  // namespace topicbridge::cli
