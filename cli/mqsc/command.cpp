#include "cli/mqsc/command.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "bridge/bus/authority_profile.h"
#include "bridge/bus/subscription.h"
#include "cli/mqsc/values.h"
#include "mappings/model/bus_link.h"
#include "mappings/text/text.h"

namespace topicbridge::mqsc {
namespace {

// A parameter that steers the command, and is no attribute.
struct Option {
  std::string_view keyword;
  std::string_view verbs;
  std::string_view subjects;
  enum class Takes : std::uint8_t { nothing, one, several } takes;
  std::string_view words;  // If set, what a value may be.
};
using Takes = Option::Takes;

constexpr std::string_view objects = "QLOCAL QALIAS TOPIC SUB";
const auto options = std::to_array<Option>({
    {"REPLACE", "DEFINE", objects, Takes::nothing},
    {"NOREPLACE", "DEFINE", objects, Takes::nothing},
    {"LIKE", "DEFINE", objects, Takes::one},
    {"PURGE", "DELETE", "QLOCAL", Takes::nothing},
    {"NOPURGE", "DELETE", "QLOCAL", Takes::nothing},
    {"AUTHREC", "DELETE", "QLOCAL QALIAS TOPIC", Takes::one, "YES NO"},
    {"SUBID", "ALTER DELETE DISPLAY", "SUB SBSTATUS", Takes::one},
    {"ALL", "DISPLAY", subjects, Takes::nothing},
    {"TYPE", "DISPLAY", "QUEUE QLOCAL QALIAS", Takes::one, "ALL QLOCAL QALIAS QREMOTE QMODEL QCLUSTER"},
    {"TYPE", "DISPLAY", "QSTATUS", Takes::one, "QUEUE HANDLE"},
    {"TYPE", "DISPLAY", "TPSTATUS", Takes::one, "TOPIC SUB PUB"},
    {"TOPICSTR", "DISPLAY", "TPSTATUS", Takes::one},
    {"DURABLE", "DISPLAY", "SUB SBSTATUS", Takes::one, "ALL YES NO"},
    {"SUBTYPE", "DISPLAY", "SUB SBSTATUS", Takes::one, "ALL USER ADMIN API PROXY"},
    {"CLRTYPE", "CLEAR", "TOPICSTR", Takes::one, "RETAINED"},
    {"PROFILE", verbs, "AUTHREC", Takes::one},
    {"OBJTYPE", verbs, "AUTHREC", Takes::one},
    {"PRINCIPAL", verbs, "AUTHREC", Takes::several},
    {"GROUP", verbs, "AUTHREC", Takes::several},
    {"AUTHADD", "SET", "AUTHREC", Takes::several, authorities},
    {"AUTHRMV", "SET", "AUTHREC", Takes::several, authorities},
});

template <typename Enum>
Enum indexIn(std::string_view list, std::string_view word) {
  const auto words = wordList(list);
  return static_cast<Enum>(std::ranges::find(words, word) - words.begin());
}

// Runs `check`, and turns a Problem into a SyntaxError at `offset`.
void checkAt(size_t offset, const std::function<void()>& check) {
  try {
    check();
  } catch (const Problem& problem) {
    throw SyntaxError(offset, problem.what(), problem.fix());
  }
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), lexer_(text) {}

  Command run() {
    if (!readHead()) return command_;
    const Parameter head{subjectWord_, lexer_.values()};
    while (const auto parameter = lexer_.parameter()) read(*parameter);
    if (command_.subject == Subject::authority) {
      checkAuthority();
    } else if (command_.subject != Subject::manager) {
      readName(head);
    }
    if (head.values && (command_.subject == Subject::authority || command_.subject == Subject::manager))
      throw SyntaxError(head.keyword.offset, subject_ + " takes no name", "remove the brackets after it");
    if (command_.verb == Verb::define) checkDefinition();
    if (auto note = noteOnWildcards(command_)) command_.notes.push_back(std::move(*note));
    return command_;
  }

 private:
  // Returns whether the command means something here. If not, the caller reads no further.
  bool readHead() {
    const Word verb = lexer_.keyword().value_or(Word{});
    verb_ = commandWordFor(verb.text);
    const bool foreignVerb = isAmong(verb_, foreignVerbs);
    if (!foreignVerb && !isAmong(verb_, verbs))
      refuseUnknown(verb, "a command", wordList(verbs), wordList(foreignVerbs));
    subjectWord_ = lexer_.keyword().value_or(Word{"", text_.size()});
    subject_ = commandWordFor(subjectWord_.text);
    command_.verb = foreignVerb ? Verb::display : indexIn<Verb>(verbs, verb_);
    const std::string_view own = foreignVerb ? subjects : subjectsOf(command_.verb);
    if (!isAmong(subject_, own) && !isAmong(subject_, foreignSubjects)) refuseSubject(foreignVerb);
    if (foreignVerb || !isAmong(subject_, own)) {
      command_.foreign = verb_ + " " + subject_;
      if (command_.foreign == "ALTER QMGR") command_.notes = notesOnManager(lexer_);
      return false;
    }
    command_.subject = indexIn<Subject>(subjects, subject_);
    return true;
  }

  [[noreturn]] void refuseSubject(bool foreignVerb) const {
    const std::string what = fmt::format("something that {} works on", verb_);
    if (!foreignVerb)
      refuseUnknown(subjectWord_, what, wordList(subjectsOf(command_.verb)), wordList(foreignSubjects));
    const auto meant = nearest(subjectWord_.text, wordList(foreignSubjects));
    throw SyntaxError(subjectWord_.offset, fmt::format("{} is not {}", inQuotes(subjectWord_.text), what),
                      fmt::format("remove the command, since {} does not apply to topicbridge{}", verb_,
                                  meant ? fmt::format("; with {} it would be skipped", *meant) : ""));
  }

  [[nodiscard]] bool applies(const Option& option) const {
    return isAmong(verb_, option.verbs) && isAmong(subject_, option.subjects);
  }

  [[nodiscard]] std::vector<std::string> attributeNames() const {
    if (command_.verb == Verb::display) return shownFor(command_.subject);
    std::vector<std::string> names;
    if (const auto type = settableType()) {
      for (const AttributeRule& rule : rulesOf(*type)) names.emplace_back(rule.name);
    }
    return names;
  }

  [[nodiscard]] std::optional<ObjectType> settableType() const {
    return command_.verb == Verb::define || command_.verb == Verb::alter ? objectTypeOf(command_.subject)
                                                                         : std::nullopt;
  }

  void read(const Parameter& parameter) {
    const std::string keyword(attributeFor(parameter.keyword.text, command_.subject));
    const bool negated =
        keyword.starts_with("NO") && isAmong(keyword.substr(2), "REPLACE PURGE SHARE TRIGGER HARDENBO");
    if (!seen_.insert(keyword.substr(negated ? 2 : 0)).second) {
      throw SyntaxError(parameter.keyword.offset,
                        fmt::format("{} is given twice, or with its opposite", keyword), "keep one");
    }
    const auto type = settableType();
    const auto* const option = std::ranges::find_if(
        options, [&](const Option& one) { return one.keyword == keyword && applies(one); });
    const bool displays = command_.verb == Verb::display;
    if (const AttributeRule* const rule = type ? ruleOf(*type, keyword) : nullptr) {
      readAttribute(parameter, *rule);
    } else if (displays && !parameter.values &&
               (keyword == "TYPE" || std::ranges::count(attributeNames(), keyword) > 0)) {
      command_.shown.push_back(keyword);
    } else if (option != options.end()) {
      readOption(parameter, *option);
    } else if (displays && keyword == "WHERE") {
      readCondition(parameter);
    } else if (isAmong(keyword, foreignAttributesOf(command_.subject)) ||
               command_.subject == Subject::manager) {
      skip(parameter, keyword);
    } else {
      std::vector<std::string> known = attributeNames();
      for (const Option& one : options) {
        if (applies(one)) known.emplace_back(one.keyword);
      }
      refuseUnknown(parameter.keyword,
                    fmt::format("a parameter of {} {}{}", verb_, subject_,
                                std::ranges::count(known, keyword) > 0 ? " that takes a value" : ""),
                    known, wordList(foreignAttributesOf(command_.subject)));
    }
  }

  void skip(const Parameter& parameter, const std::string& keyword) {
    // Every subscription is durable, so the tutorials' DURABLE(YES) is simply true.
    if (keyword == "DURABLE" && choiceOf(valueOf(parameter), keyword, "YES NO") == "YES") return;
    command_.foreignAttributes.push_back(keyword);
    if (auto note = noteOnSkipped(parameter, keyword)) command_.notes.push_back(std::move(*note));
  }

  void readAttribute(const Parameter& parameter, const AttributeRule& rule) {
    const std::string& value = command_.attributes[std::string(rule.name)] = attributeOf(parameter, rule);
    if (rule.name == "TOPICSTR" && valueOf(parameter).folded)
      command_.notes.push_back(
          fmt::format("TOPICSTR has no quotes, so it is {}, in upper case", inQuotes(value)));
    if (rule.name != "SELECTOR") return;
    for (const Selector::Use& use : Selector(value).needlesslyQuoted())
      command_.notes.push_back(fmt::format(
          "in a selector, {} is the name of a property; for text, write ''...''", inQuotes(use.name)));
  }

  void readOption(const Parameter& parameter, const Option& option) {
    std::vector<std::string>& values = command_.options[std::string(option.keyword)];
    offsets_[std::string(option.keyword)] = parameter.keyword.offset;
    if (option.takes == Takes::nothing) {
      if (parameter.values)
        throw SyntaxError(parameter.keyword.offset, fmt::format("{} takes no value", option.keyword),
                          "remove the brackets");
      return;
    }
    const bool several = option.takes == Takes::several && parameter.values && !parameter.values->empty();
    for (const Word& value : several ? *parameter.values : std::vector{valueOf(parameter)}) {
      if (option.keyword == "OBJTYPE") {
        values.push_back(
            choiceOf(value, option.keyword, fmt::format("QUEUE TOPIC ALL {}", foreignObjectTypes)));
      } else {
        values.push_back(option.words.empty() ? value.text : choiceOf(value, option.keyword, option.words));
      }
    }
  }

  void readCondition(const Parameter& parameter) {
    if (!parameter.values || parameter.values->size() != 3) {
      throw SyntaxError(parameter.keyword.offset, "WHERE takes an attribute, a comparison and a value",
                        "write it as in WHERE(CURDEPTH GT 0)");
    }
    const std::vector<Word>& words = *parameter.values;
    const std::string attribute(attributeFor(words[0].text, command_.subject));
    if (std::ranges::count(attributeNames(), attribute) == 0) {
      if (!isAmong(attribute, foreignAttributesOf(command_.subject)))
        refuseUnknown(words[0], "an attribute of " + subject_, attributeNames());
      command_.foreign = fmt::format("DISPLAY by {}", attribute);
    }
    command_.where = {attribute, choiceOf(words[1], "the comparison", "EQ NE LT GT LE GE LK NL"),
                      trimmed(words[2].text).empty() ? "" : words[2].text};
  }

  void readName(const Parameter& head) {
    const Subject subject = command_.subject;
    if (!head.values && (command_.has("SUBID") || command_.has("TOPICSTR"))) {
      command_.name = command_.has("SUBID") ? "*" : command_.option("TOPICSTR");
    } else if (!head.values) {
      throw SyntaxError(head.keyword.offset, subject_ + " needs a name",
                        fmt::format("write {}({})", subject_, command_.verb == Verb::display ? "*" : "name"));
    } else {
      command_.name = valueOf(head).text;
    }
    const size_t offset = head.values ? valueOf(head).offset : head.keyword.offset;
    if (subject == Subject::topicStatus || subject == Subject::topicString) {
      if (!command_.name.empty() || subject == Subject::topicString)
        checkAt(offset, [this] { Pattern::parse(command_.name, Syntax::mq); });
      return;
    }
    const bool ofSubscription = subject == Subject::subscription || subject == Subject::subscriptionStatus;
    if (!ofSubscription) command_.name = trimmed(command_.name);
    std::string plain = command_.name;
    if (command_.verb == Verb::display && plain.ends_with('*'))
      plain = plain.size() > 1 ? plain.substr(0, plain.size() - 1) : "X";
    const std::string fault = ofSubscription ? subscriptionNameFault(plain) : objectNameFault(plain);
    if (!fault.empty())
      throw SyntaxError(offset, fault, "correct the name; only DISPLAY takes a *, at the end");
  }

  void checkDefinition() const {
    const auto lacks = [&](const char* attribute) { return command_.attribute(attribute).empty(); };
    if (command_.name.starts_with("SYSTEM.")) return;
    if (command_.subject == Subject::topic && lacks("TOPICSTR"))
      throw SyntaxError(subjectWord_.offset, "the topic object has no TOPICSTR",
                        "add it, as in TOPICSTR('orders/placed')");
    if (command_.subject == Subject::subscription && !command_.has("LIKE") && lacks("TOPICSTR") &&
        lacks("TOPICOBJ"))
      throw SyntaxError(subjectWord_.offset, "the subscription has no topic",
                        "give TOPICSTR, TOPICOBJ or both");
    const std::string topic = command_.attribute("TOPICSTR");
    if (command_.subject != Subject::subscription || topic.empty() || topic.starts_with(' ')) return;
    const bool byCharacter = command_.attribute("WSCHEMA") == "CHAR";
    checkAt(subjectWord_.offset, [&] { const TopicFilter checked("", topic, byCharacter); });
  }

  void checkAuthority() {
    const std::string type = command_.option("OBJTYPE");
    const std::string profile = command_.option("PROFILE");
    if (isAmong(type, foreignObjectTypes) || lowerCase(profile) == "@class") {
      command_.foreign = "authority on " + (isAmong(type, foreignObjectTypes) ? type : profile);
      return;
    }
    if (command_.verb == Verb::display) return;
    const auto need = [&](bool given, const char* what) {
      if (given) return;
      throw SyntaxError(
          subjectWord_.offset, fmt::format("{} AUTHREC needs {}", verb_, what),
          "write it as in SET AUTHREC PROFILE('ORDERS') OBJTYPE(QUEUE) GROUP('ops') AUTHADD(GET)");
    };
    need(type == "QUEUE" || type == "TOPIC", "OBJTYPE(QUEUE) or OBJTYPE(TOPIC)");
    need(!profile.empty(), "PROFILE");
    need(!command_.option("PRINCIPAL").empty() || !command_.option("GROUP").empty(), "PRINCIPAL or GROUP");
    need(command_.verb == Verb::remove || command_.has("AUTHADD") || command_.has("AUTHRMV"),
         "AUTHADD or AUTHRMV");
    for (const char* keyword : {"PRINCIPAL", "GROUP"}) {
      need(std::ranges::all_of(command_.values(keyword), isPlainText), "names that are plain text");
    }
    checkAt(offsets_["PROFILE"], [&] { const AuthorityProfile checked(profile, type == "TOPIC"); });
    // An authority of the other object type would silently grant nothing.
    for (const std::string& right : command_.values("AUTHADD")) {
      if (!isAmong(right, type == "TOPIC" ? "PUT GET BROWSE" : "PUB SUB")) continue;
      throw SyntaxError(offsets_["AUTHADD"],
                        fmt::format("{} is not an authority on a {}", right, lowerCase(type)),
                        "topics take PUB and SUB; queues take PUT, GET and BROWSE");
    }
  }

  std::string_view text_;
  Lexer lexer_;
  std::string verb_;
  std::string subject_;
  Word subjectWord_;
  std::set<std::string> seen_;
  std::map<std::string, size_t> offsets_;  // Where each option stands in the text.
  Command command_;
};

}  // namespace

Command parseCommand(std::string_view text) { return Parser(text).run(); }

}  // namespace topicbridge::mqsc
