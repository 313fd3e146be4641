#pragma once

#include <compare>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "bridge/bus/authority_profile.h"
#include "bridge/bus/topics.h"

namespace topicbridge {

// The application at the other end of a connection to the bus.
struct Application {
  std::string user;
  std::string clientId;
  std::string address;
  std::string connection;  // A random id that is never reused.
  bool isGateway = false;  // It is another gateway, so its messages are bridged copies.
};

// Users and groups have plain names, or those of Windows accounts, such as ann@CORP or CORP\ann.
inline constexpr const char* accountRule =
    "use up to 100 letters, digits, dots, hyphens and underscores, or a Windows account such as ann@CORP or "
    "CORP\\ann without : , or /";
bool isAccountName(std::string_view name);
inline bool isWindowsAccount(std::string_view name) {
  return name.find_first_of("@\\") != std::string_view::npos;
}
// The canonical form of an account: name@domain in lower case for Windows, and otherwise the name itself.
std::string accountOf(std::string_view name);

// The user who holds the admin token. isAdministrator() also accepts MQ's own administrators, such as mqm.
inline const std::string administrator;
bool isAdministrator(std::string_view user);
// A client without a login, if the listener admits such clients. It may publish and consume everywhere.
inline const std::string anonymousUser = "(anonymous)";

// MQ's authorities, in upper case. Any can be recorded, but the bus checks only these five.
using Rights = std::set<std::string, std::less<>>;
inline constexpr std::string_view mayPublish = "PUB";
inline constexpr std::string_view maySubscribe = "SUB";
inline constexpr std::string_view mayPut = "PUT";
inline constexpr std::string_view mayGet = "GET";
inline constexpr std::string_view mayBrowse = "BROWSE";

// What a user may do as an operator of the gateway. Each role includes those before it.
enum class Role : std::uint8_t { none, viewer, operatorRole, admin };
inline constexpr std::array<std::string_view, 4> roleNames{"none", "viewer", "operator", "admin"};
inline std::string_view nameOf(Role role) { return roleNames.at(static_cast<size_t>(role)); }
// Throws Problem.
Role roleNamed(std::string_view name);

struct User {
  std::string passwordHash;
  std::set<std::string> groups;
  Role role = Role::none;
};

// Users, their groups, and what each may do. Whatever no record grants is denied, except that an operator may
// browse every queue, and an admin may do anything.
class Authority {
 public:
  // The user or group that holds records. Two spellings of one Windows account are the same holder.
  struct Holder {
    Holder(bool ofTopics, bool ofGroup, std::string spelling)
        : onTopics(ofTopics), isGroup(ofGroup), name(std::move(spelling)), account(accountOf(name)) {}

    std::strong_ordering operator<=>(const Holder& other) const {
      return std::tie(onTopics, isGroup, account) <=> std::tie(other.onTopics, other.isGroup, other.account);
    }
    bool operator==(const Holder& other) const { return std::is_eq(*this <=> other); }

    bool onTopics;
    bool isGroup;
    std::string name;
    std::string account;
  };
  struct Record {
    AuthorityProfile profile;
    Rights rights;
  };
  using Records = std::map<std::string, Record, std::less<>>;  // By the authority profile's text.
  using Users = std::map<std::string, User, std::less<>>;

  Authority(Store& store, const Topics& topics);

  // Changes throw Refusal.
  void setUser(const std::string& name, User user);
  // Also removes the records in the user's own name.
  void removeUser(const std::string& name);
  [[nodiscard]] const User* findUser(std::string_view name) const { return findIn(users_, name); }
  [[nodiscard]] const Users& users() const { return users_; }
  [[nodiscard]] Role roleOf(std::string_view user) const;
  // Each logOut() changes the text that lastLogoutOf() gives, so that tokens which are signed over it end.
  void logOut(const std::string& user);
  [[nodiscard]] std::string lastLogoutOf(const std::string& user) const;

  // Creates or replaces a record, or removes it if `rights` is nullopt.
  void setRecord(const Holder& holder, const std::string& profile, const std::optional<Rights>& rights);
  // Removes every record whose authority profile is exactly `name`.
  void forgetObject(bool isTopic, const std::string& name);
  [[nodiscard]] const Rights* findRecord(const Holder& holder, std::string_view profile) const;
  [[nodiscard]] const std::map<Holder, Records>& records() const { return records_; }

  // `name` is a topic for PUB and SUB, and otherwise a queue.
  [[nodiscard]] bool allows(const std::string& user, std::string_view right, std::string_view name) const;
  void require(const std::string& user, std::string_view right, std::string_view name) const;
  // Whether the user may subscribe to at least one topic that the pattern matches.
  [[nodiscard]] bool allowsSome(const std::string& user, const Pattern& pattern) const;

 private:
  void loadRecord(const std::string& key, std::string_view value);
  // Resolves a name that no user has to the one Windows user or principal that it can mean, if there is one.
  [[nodiscard]] std::string accountBehind(const std::string& name) const;
  template <typename Test>
  bool anyHolder(const std::string& user, bool onTopics, const Test& test) const;
  [[nodiscard]] bool allowsTopic(const Records& records, std::string_view right,
                                 std::string_view topic) const;

  Store& store_;
  const Topics& topics_;
  Users users_;
  std::map<std::string, std::string> windowsUsers_;  // The names in users_, by accountOf().
  std::map<Holder, Records> records_;
  size_t recordCount_ = 0;
};

}  // namespace topicbridge
