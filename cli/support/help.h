#pragma once

#include <CLI/CLI.hpp>
#include <boost/json/object.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <string>

// How the commands describe themselves.
namespace topicbridge::cli {

// Describes a command and its subcommands. packaging/manuals makes the man page and completion from this.
inline boost::json::object describe(const CLI::App& app, const std::string& name) {
  boost::json::array options;
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;  // It is hidden.
    options.push_back({{"names", option->get_name(false, true)},
                       {"type", option->get_items_expected_max() == 0 ? "" : option->get_type_name()},
                       {"default", option->get_default_str()},
                       {"required", option->get_required()},
                       {"description", option->get_description()}});
  }
  boost::json::array children;
  for (const CLI::App* child : app.get_subcommands({}))
    children.push_back(describe(*child, name + " " + child->get_name()));
  return {{"name", name},
          {"description", app.get_description()},
          {"usage", CLI::Formatter().make_usage(&app, name)},
          {"footer", app.get_footer()},
          {"options", std::move(options)},
          {"children", std::move(children)}};
}

// Leaves out the names of CLI11's types and checks, and states an option's rules in words.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_positional() || option->get_items_expected_max() == 0) return "";
    const std::string type = option->get_type_name();
    return " " + type.substr(0, type.find(':'));
  }

  std::string make_option_desc(const CLI::Option* option) const override {
    std::string text = option->get_description();
    if (option->get_required() && !option->get_positional()) text += " (required)";
    if (!option->get_default_str().empty()) text += fmt::format(" (default: {})", option->get_default_str());
    std::set<std::string> excluded;
    for (const CLI::Option* other : option->get_excludes()) excluded.insert(other->get_name());
    if (!excluded.empty()) text += fmt::format(" (not with {})", fmt::join(excluded, " or "));
    return text;
  }
};

}  // namespace topicbridge::cli
