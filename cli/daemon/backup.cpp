#include "bridge/store/backup.h"

#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <atomic>

#include "bridge/base/log.h"
#include "bridge/base/worker.h"
#include "cli/daemon/daemon.h"
#include "mappings/text/units.h"

namespace topicbridge::cli {
namespace {

namespace fs = std::filesystem;

// The disk space to leave free. It exceeds the margin at which sources are held, so a backup gives way first.
constexpr std::uint64_t maxSpareBytes = 320 * mebibyte;

// Copies the store for one request after another. A copy is kept until its client hangs up.
//
// Threading: call only on the loop.
class Stager {
 public:
  Stager(Loop& loop, const DataFolder& folder, Database& database)
      : loop_(loop), folder_(folder), database_(database), staging_(folder.path() / stagingName) {
    discard(staging_);
  }

  void serve(http::Call& call) {
    call.finishQuery();
    call.record("");
    const auto job = std::make_shared<Job>();
    job->folder = staging_ / std::to_string(++requests_);
    job->exchange = call.exchange;
    call.exchange->onAbandoned([job] { job->abandoned = true; });
    worker_.post([this, job] {
      copy(*job);
      loop_.post([this, job] { answer(*job); });
    });
  }

 private:
  struct Job {
    fs::path folder;
    std::shared_ptr<http::Exchange> exchange;  // Used only on the loop.
    std::atomic<bool> abandoned = false;
    std::optional<Problem> problem;
  };

  void copy(Job& job) const {
    try {
      fs::create_directories(job.folder);
      const auto spareBytes = std::min<std::uint64_t>(maxSpareBytes, fs::space(staging_).capacity / 3);
      copyStore(folder_, &database_, job.folder, spareBytes, [&] { return !job.abandoned; });
    } catch (const Problem& problem) {
      job.problem = problem;
    } catch (const std::exception& error) {
      job.problem = Problem(error.what(), "check the disk of the data folder");
    }
    if (job.problem) discard(job.folder);
  }

  void answer(Job& job) {
    const auto exchange = std::exchange(job.exchange, nullptr);
    // Deleting large files takes long enough to be kept off the loop.
    const Task release = [this, copy = job.folder] { worker_.post([copy] { discard(copy); }); };
    if (job.problem) {
      log::warning("no backup was made: {}", job.problem->what());
      exchange->respond({503, http::responseTo(*job.problem).body});
    } else if (job.abandoned) {
      release();
    } else {
      log::info("the store has been copied for a backup");
      exchange->tie([] { return true; }, release);
      const boost::json::object staged{{"file", (stagingName / job.folder.filename()).string()}};
      exchange->respond({200, boost::json::serialize(staged)});
    }
  }

  Loop& loop_;
  const DataFolder& folder_;
  Database& database_;
  const fs::path staging_;
  std::uint64_t requests_ = 0;
  Worker worker_{"backup"};  // Declared last, so that its thread ends first.
};

}  // namespace

void discard(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

std::vector<http::ApiRoute> backupRoutes(Loop& loop, const DataFolder& folder, Database& database) {
  const auto stager = std::make_shared<Stager>(loop, folder, database);
  return {{"POST", backupPath, Role::admin, [stager](http::Call& call) { stager->serve(call); }, "back up"}};
}

}  // namespace topicbridge::cli
