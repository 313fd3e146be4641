#include <gmock/gmock.h>

#include "tests/faults/flatness.h"
#include "tests/faults/ledger.h"

namespace topicbridge::faults {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Six acknowledged messages, in two streams: the even and the odd.
struct Books {
  Ledger ledger;
  std::vector<std::string> bodies;

  explicit Books(bool exactlyOnce = false, bool firstIsPoison = false) : ledger({0, 2, exactlyOnce, 1000}) {
    if (firstIsPoison) ledger.poisonNext(10, false);
    ledger.surge();
    ledger.issue(6, [this](Number number, const std::string& body) {
      bodies.push_back(body);
      ledger.acknowledge(number);
    });
  }

  std::vector<std::string> after(std::initializer_list<Number> arrivals) {
    for (const Number number : arrivals) ledger.arrive(bodies.at(number), Proof::both);
    return ledger.tally(true).violations();
  }
};

TEST(Ledger, OrderIsPerStreamAndForFirstCopies) {
  EXPECT_THAT(Books().after({1, 3, 0, 5, 2, 4, 0, 1}), IsEmpty());
  EXPECT_THAT(Books().after({0, 1, 4, 3, 2, 5}), ElementsAre("1 reordered"));
}

TEST(Ledger, TheLastMessagesAreLostOnlyAtTheEnd) {
  Books books;
  EXPECT_THAT(books.after({0, 1, 4}), ElementsAre("3 lost"));
  EXPECT_EQ(books.ledger.tally(false).lost, 1);
}

TEST(Ledger, ExactlyOnceForbidsDuplicatesUnlessTheTargetHasForgotten) {
  Books books(true);
  books.ledger.allowRepeats(4);
  EXPECT_THAT(books.after({0, 1, 2, 3, 4, 5, 3, 4, 5}), ElementsAre("1 repeated"));
  EXPECT_EQ(books.ledger.tally(true).duplicated, 2);
}

TEST(Ledger, AChangedBodyIsCorruptAndDoesNotArrive) {
  Books books;
  books.bodies[5] += "x";
  EXPECT_THAT(books.after({0, 1, 2, 3, 4, 5}), ElementsAre("1 lost", "1 corrupt"));
}

TEST(Ledger, ASecondSightingAtTheSourceIsALoop) {
  Books books;
  for (const Number number : {0, 1, 1}) books.ledger.seeAtSource(books.bodies[number], Proof::both);
  EXPECT_THAT(books.after({0, 1, 2, 3, 4, 5}), ElementsAre("1 looped back"));
}

TEST(Ledger, OnlyPoisonMayBeDeadLettered) {
  Books books(false, true);
  for (const Number number : {0, 1}) books.ledger.deadLetter(books.bodies[number]);
  EXPECT_THAT(books.after({2, 3, 4, 5}), ElementsAre("1 wrongly dead-lettered"));
}

TEST(Ledger, AWipedSourceExcusesOnlyWhatItHeldBehindTheLastThatWasTaken) {
  Books books;
  books.ledger.excuse(Side::source, {2, 3, 4, 5});
  EXPECT_THAT(books.after({0, 4}), ElementsAre("2 lost"));
  EXPECT_EQ(books.ledger.evidence(), "flow 0, lost: 2\n");
  EXPECT_EQ(books.ledger.tally(true).forgotten, 2);
}

TEST(Ledger, AWipedTargetExcusesOnlyWhatItHeld) {
  Books books;
  books.ledger.excuse(Side::target, {1, 2});
  EXPECT_THAT(books.after({0, 4, 5}), ElementsAre("1 lost"));
}

TEST(Flatness, WarmingUpIsNoLeakButSteadyGrowthIs) {
  constexpr std::uint64_t step = 1'000'000;
  std::vector<Usage> flat;
  std::vector<Usage> leaking;
  for (std::uint64_t at = 0; at < 50; ++at) {
    flat.push_back({std::min<std::uint64_t>(at, 9) * 5 * step, 20 + at % 3, 8, 40 * step});
    leaking.push_back({40 * step + at * step / 2, 20 + at / 5, 8, 40 * step});
  }
  EXPECT_EQ(judgeFlatness(flat).complaint, "");
  EXPECT_EQ(judgeFlatness(leaking).complaint, "memory grew, descriptors grew");
  EXPECT_NE(judgeFlatness({}).complaint, "");
}

}  // namespace
}  // namespace topicbridge::faults
