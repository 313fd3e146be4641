#include "bridge/bus/authority.h"

#include <fmt/format.h>

#include <algorithm>

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"
#include "bridge/bus/catalog.h"
#include "mappings/read/settings.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

const std::string userPrefix = "bus/user/";
const std::string rolePrefix = "bus/role/";
const std::string logoutPrefix = "bus/logout/";
const std::string recordPrefix = "bus/authority/";
constexpr size_t maxGroups = 100;

std::string keyOf(const Authority::Holder& holder, std::string_view profile) {
  std::string key = recordPrefix;
  putNumber(key, (holder.onTopics ? 1 : 0) + (holder.isGroup ? 2 : 0));
  putText(key, holder.name);
  return key.append(profile);
}

template <typename Texts>
void putTexts(std::string& out, const Texts& texts) {
  for (const std::string& text : texts) putText(out, text);
}

template <typename Texts>
Texts readTexts(ByteReader reader) {
  Texts texts;
  while (!reader.done()) texts.emplace(reader.text());
  return texts;
}

// The record of the most specific authority profile that `matches` accepts.
template <typename Matches>
const Authority::Record* bestOf(const Authority::Records& records, const Matches& matches) {
  const Authority::Record* best = nullptr;
  for (const auto& [text, record] : records) {
    if ((best == nullptr || record.profile.outranks(best->profile)) && matches(record.profile))
      best = &record;
  }
  return best;
}

bool allowsObject(const Authority::Records& records, std::string_view right, std::string_view name) {
  if (const auto exact = records.find(name); exact != records.end())
    return exact->second.rights.contains(right);
  const auto* const best =
      bestOf(records, [&](const AuthorityProfile& profile) { return profile.matchesName(name); });
  return best != nullptr && best->rights.contains(right);
}

}  // namespace

bool isAccountName(std::string_view name) {
  constexpr size_t maxBytes = 100;
  const size_t sign = name.find_first_of("@\\");
  if (sign == std::string_view::npos) return isName(name);
  // A colon would end the name in an HTTP login, and a comma in a list of groups.
  return name.size() <= maxBytes && sign > 0 && sign + 1 < name.size() && sign == name.find_last_of("@\\") &&
         isPlainText(name) && trimmed(name) == name && name.find_first_of(":,/") == std::string_view::npos;
}

std::string accountOf(std::string_view name) {
  if (const size_t slash = name.find('\\'); slash != std::string_view::npos)
    return lowerCase(name.substr(slash + 1)) + "@" + lowerCase(name.substr(0, slash));
  return name.find('@') == std::string_view::npos ? std::string(name) : lowerCase(name);
}

bool isAdministrator(std::string_view user) {
  if (user.empty() || user == "mqm" || user == "MQM" || user == "MUSR_MQADMIN") return true;
  if (!isWindowsAccount(user)) return false;
  const std::string account = accountOf(user);
  return account.starts_with("mqm@") || account.starts_with("musr_mqadmin@");
}

Role roleNamed(std::string_view name) {
  const auto* const found = std::ranges::find(roleNames, lowerCase(name));
  if (found != roleNames.end()) return static_cast<Role>(found - roleNames.begin());
  throw Problem(fmt::format("there is no role {}", inQuotes(name)), "write viewer, operator, admin or none");
}

Authority::Authority(Store& store, const Topics& topics) : store_(store), topics_(topics) {
  for (const auto& [key, value] : store.scan(userPrefix)) {
    ByteReader reader(value);
    const std::string name = key.substr(userPrefix.size());
    if (isWindowsAccount(name)) windowsUsers_[accountOf(name)] = name;
    User& user = users_[name];
    user.passwordHash = reader.text();
    user.groups = readTexts<std::set<std::string>>(reader);
    user.role = roleNamed(store.get(rolePrefix + name).value_or("none"));
  }
  for (const auto& [key, value] : store.scan(recordPrefix)) loadRecord(key, value);
}

void Authority::loadRecord(const std::string& key, std::string_view value) {
  ByteReader reader(std::string_view(key).substr(recordPrefix.size()));
  const std::uint64_t flags = reader.number();
  const Holder holder{flags % 2 != 0, flags >= 2, std::string(reader.text())};
  const std::string profile(reader.rest());
  auto rights = readTexts<Rights>(ByteReader(value));
  auto& [known, records] = *records_.try_emplace(holder).first;
  if (known.name == holder.name) {
    records.emplace(profile, Record{AuthorityProfile(profile, holder.onTopics), std::move(rights)});
    ++recordCount_;
    return;
  }
  // The first release stored the spellings of a Windows account separately, so their records are merged here.
  if (const Rights* const other = findRecord(holder, profile)) rights.insert(other->begin(), other->end());
  store_.put(key, std::nullopt);
  setRecord(holder, profile, rights);
}

void Authority::setUser(const std::string& name, User user) {
  if (isAdministrator(name))
    throw Refusal(Reason::objectName, fmt::format("{} is reserved for the administrator", inQuotes(name)),
                  "choose another name");
  const auto wrong = std::ranges::find_if_not(user.groups, isAccountName);
  if (!isAccountName(name) || wrong != user.groups.end()) {
    throw Refusal(Reason::objectName,
                  fmt::format("{} is not a valid name for a user or a group",
                              inQuotes(isAccountName(name) ? *wrong : name)),
                  accountRule);
  }
  if (const auto twin = windowsUsers_.find(accountOf(name));
      twin != windowsUsers_.end() && twin->second != name) {
    throw Refusal(Reason::objectExists, fmt::format("{} is the same account as user {}", name, twin->second),
                  "use that user, or remove it first");
  }
  if (user.groups.size() > maxGroups)
    throw Refusal(Reason::resourceProblem, fmt::format("a user has at most {} groups", maxGroups),
                  "name fewer");
  if (!users_.contains(name)) catalog::requireRoom(users_.size(), "users");
  std::string value;
  putText(value, user.passwordHash);
  putTexts(value, user.groups);
  store_.put(userPrefix + name, std::move(value));
  store_.put(rolePrefix + name,
             user.role == Role::none ? std::nullopt : std::optional<std::string>(nameOf(user.role)));
  users_[name] = std::move(user);
  if (isWindowsAccount(name)) windowsUsers_[accountOf(name)] = name;
}

Role Authority::roleOf(std::string_view user) const {
  if (const User* const known = findUser(user)) return known->role;
  return isAdministrator(user) ? Role::admin : Role::none;
}

void Authority::removeUser(const std::string& name) {
  users_.erase(name);
  windowsUsers_.erase(accountOf(name));
  for (const std::string& prefix : {userPrefix, rolePrefix, logoutPrefix})
    store_.put(prefix + name, std::nullopt);
  for (const bool onTopics : {false, true}) {
    const Holder holder{onTopics, false, name};
    while (records_.contains(holder))
      setRecord(holder, std::string(records_[holder].begin()->first), std::nullopt);
  }
}

void Authority::logOut(const std::string& user) { store_.put(logoutPrefix + user, hex(randomNumber())); }

std::string Authority::lastLogoutOf(const std::string& user) const {
  return store_.get(logoutPrefix + user).value_or("");
}

void Authority::setRecord(const Holder& holder, const std::string& profile,
                          const std::optional<Rights>& rights) {
  // The store has all of a holder's records under its first spelling.
  const auto known = records_.find(holder);
  const std::string key = keyOf(known == records_.end() ? holder : known->first, profile);
  if (!rights) {
    recordCount_ -= records_[holder].erase(profile);
    if (records_[holder].empty()) records_.erase(holder);
    store_.put(key, std::nullopt);
    return;
  }
  Record record{AuthorityProfile(profile, holder.onTopics), *rights};
  if (findRecord(holder, profile) == nullptr) catalog::requireRoom(recordCount_, "authority records");
  if (records_[holder].insert_or_assign(profile, std::move(record)).second) ++recordCount_;
  std::string value;
  putTexts(value, *rights);
  store_.put(key, std::move(value));
}

void Authority::forgetObject(bool isTopic, const std::string& name) {
  std::vector<Holder> holders;
  for (const auto& [holder, records] : records_) {
    if (holder.onTopics == isTopic && records.contains(name)) holders.push_back(holder);
  }
  for (const Holder& holder : holders) setRecord(holder, name, std::nullopt);
}

const Rights* Authority::findRecord(const Holder& holder, std::string_view profile) const {
  const Records* const records = findIn(records_, holder);
  const Record* const record = records == nullptr ? nullptr : findIn(*records, profile);
  return record == nullptr ? nullptr : &record->rights;
}

// MQ dumps a subscription's user without the domain, but that user's grants with it.
std::string Authority::accountBehind(const std::string& name) const {
  std::set<std::string> accounts;
  if (isWindowsAccount(name)) {
    accounts.insert(accountOf(name));
  } else if (!records_.contains({true, false, name})) {
    const std::string prefix = lowerCase(name) + "@";
    for (auto at = windowsUsers_.lower_bound(prefix);
         at != windowsUsers_.end() && at->first.starts_with(prefix); ++at)
      accounts.insert(at->first);
    for (auto at = records_.lower_bound({true, false, prefix});
         at != records_.end() && !at->first.isGroup && at->first.account.starts_with(prefix); ++at)
      accounts.insert(at->first.account);
  }
  if (accounts.size() != 1) return name;
  const auto user = windowsUsers_.find(*accounts.begin());
  return user == windowsUsers_.end() ? *accounts.begin() : user->second;
}

template <typename Test>
bool Authority::anyHolder(const std::string& user, bool onTopics, const Test& test) const {
  if (isAdministrator(user) || user == anonymousUser) return true;
  const auto passes = [&](bool isGroup, const std::string& name) {
    const auto found = records_.find({onTopics, isGroup, name});
    return found != records_.end() && test(found->second);
  };
  const User* known = findUser(user);
  if (known == nullptr) {
    const std::string account = accountBehind(user);
    if (passes(false, account)) return true;
    known = findUser(account);
  } else if (known->role == Role::admin || passes(false, user)) {
    return true;
  }
  return known != nullptr &&
         std::ranges::any_of(known->groups, [&](const auto& group) { return passes(true, group); });
}

// A grant on a topic object covers every topic below it, unless a narrower pattern says otherwise.
bool Authority::allowsTopic(const Records& records, std::string_view right, std::string_view topic) const {
  const Record* const best = bestOf(records, [&](const AuthorityProfile& profile) {
    return profile.pattern() && profile.pattern()->matches(topic);
  });
  if (best != nullptr && best->rights.contains(right)) return true;
  const Definition* const granting = topics_.climb(
      topic, [&](const Definition& object) { return allowsObject(records, right, object.name); });
  return granting != nullptr && (best == nullptr || !best->profile.outranksTree((*granting)["TOPICSTR"]));
}

bool Authority::allows(const std::string& user, std::string_view right, std::string_view name) const {
  const bool onTopics = right == mayPublish || right == maySubscribe;
  // A temporary name cannot be guessed, so knowing it is authority enough.
  if ((right == mayPut && isTemporaryQueue(name)) || (right == mayPublish && isTemporaryTopic(name)))
    return true;
  if (right == mayBrowse && roleOf(user) >= Role::operatorRole) return true;
  return anyHolder(user, onTopics, [&](const Records& records) {
    return onTopics ? allowsTopic(records, right, name) : allowsObject(records, right, name);
  });
}

void Authority::require(const std::string& user, std::string_view right, std::string_view name) const {
  if (allows(user, right, name)) return;
  const char* const kind = right == mayPublish || right == maySubscribe ? "topic" : "queue";
  throw Refusal(Reason::notAuthorized,
                fmt::format("user {} has no {} authority on the {} {}", user, right, kind, inQuotes(name)),
                fmt::format("an administrator can grant it: topicbridge setmqaut -t {} -n PROFILE -p {} +{}",
                            kind, isWindowsAccount(user) ? "'" + user + "'" : user, lowerCase(right)));
}

bool Authority::allowsSome(const std::string& user, const Pattern& pattern) const {
  if (pattern.isLiteral()) return allows(user, maySubscribe, pattern.text());
  const auto covers = [&](const Definition& object) {
    if (object["TOPICSTR"].empty()) return object.name == baseTopic;
    std::vector<Level> levels = Pattern::literal(object["TOPICSTR"]).levels();
    levels.push_back(Level::many());
    return Pattern(std::move(levels)).overlaps(pattern);
  };
  return anyHolder(user, true, [&](const Records& records) {
    return std::ranges::any_of(records,
                               [&](const auto& entry) {
                                 const auto& granted = entry.second.profile.pattern();
                                 return granted && entry.second.rights.contains(maySubscribe) &&
                                        granted->overlaps(pattern);
                               }) ||
           std::ranges::any_of(topics_.all(), [&](const auto& entry) {
             return allowsObject(records, maySubscribe, entry.first) && covers(entry.second);
           });
  });
}

}  // namespace topicbridge
