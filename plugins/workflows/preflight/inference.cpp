// Whether the shared endpoint tells its clients apart. Each client is the operator's own command, run as its agent.
#include <netdb.h>
#include <poll.h>
#include <re2/re2.h>

#include <chrono>
#include <crashlab/child_process.hpp>
#include <crashlab/parallel.hpp>

#include "testbed.hpp"

namespace crashlab::preflight {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto time_to_answer = 60s;
constexpr std::size_t max_answer_bytes = std::size_t{4} << 20U;
constexpr std::size_t rounds_of_contention = 3;

bool becomes_ready(int descriptor, short event, Clock::time_point deadline) {
    pollfd watched{descriptor, event, 0};
    return ::poll(&watched, 1, static_cast<int>(std::max<std::int64_t>((deadline - Clock::now()) / 1ms, 0))) > 0;
}

struct Answer {
    /// Empty if the command did not end in time.
    std::optional<int> code;
    std::string output;
};

Answer run_client(const json::object& client, const User& user) {
    Pipe pipe;
    ChildProcess child(texts_at(client, "command"), {.output = pipe.writing.get(),
                                                     .environment = std::vector<std::string>{
                                                         "PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + user.home}});
    pipe.writing.reset();
    Answer answer;
    const auto deadline = Clock::now() + time_to_answer;
    for (std::array<char, 4096> block{};
         answer.output.size() < max_answer_bytes && becomes_ready(pipe.reading.get(), POLLIN, deadline);) {
        const auto count = checked(::read(pipe.reading.get(), block.data(), block.size()), "read a client's output");
        if (count == 0) {
            answer.code = child.wait();
            break;
        }
        answer.output.append(block.data(), static_cast<std::size_t>(count));
    }
    return answer;
}

bool names(const std::string& output, const std::string& identity) {
    return RE2::PartialMatch(output, RE2(R"((^|[^\w-]))" + RE2::QuoteMeta(identity) + R"(($|[^\w-]))", RE2::Latin1));
}

class Endpoint {
  public:
    explicit Endpoint(Testbed& testbed)
        : testbed_(testbed), settings_(object_at(testbed.bindings, "inference")),
          clients_(object_at(settings_, "clients")) {}

    void observe() {
        if (settings_.empty() || !is_up()) {
            const auto* cause = settings_.empty() ? "there is no [inference] in the bindings" : "the endpoint is down";
            record("alone", {.unknowns = {cause}});
            return;
        }
        record("alone", ask_all(1, 1, true));
        record("under contention", ask_all(rounds_of_contention, SIZE_MAX, true));
        const std::chrono::seconds patience(integer_at(settings_, "outage_seconds"));
        if (patience == 0s || !await(false, patience)) {
            const Notes unseen{.unknowns = {"no outage was seen; set outage_seconds, and stop the endpoint when told"}};
            record("with the endpoint down", unseen);
            record("after recovery", unseen);
            return;
        }
        auto notes = ask_all(1, SIZE_MAX, false);
        record("with the endpoint down", is_up() ? Notes{.unknowns = {"the endpoint came back too soon"}} : notes,
               "each client failed, and none was answered from elsewhere");
        record("after recovery",
               await(true, patience) ? ask_all(1, 1, true) : Notes{.unknowns = {"the endpoint did not come back"}});
    }

  private:
    void record(const std::string& when, const Notes& notes,
                const std::string& if_it_holds = "each client was answered under its own identity") {
        testbed_.record("inference", testbed_.manifest.inference.id + " " + when, notes, if_it_holds);
    }

    [[nodiscard]] bool is_up() const {
        const addrinfo wanted{.ai_socktype = SOCK_STREAM};
        addrinfo* found = nullptr;
        if (::getaddrinfo(text_at(settings_, "address").c_str(), std::to_string(integer_at(settings_, "port")).c_str(),
                          &wanted, &found) != 0) {
            return false;
        }
        const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> addresses(found, ::freeaddrinfo);
        for (const auto* address = found; address != nullptr; address = address->ai_next) {
            const Descriptor socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
            const timeval patience{2, 0};
            ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
            if (::connect(socket.get(), address->ai_addr, address->ai_addrlen) == 0) {
                return true;
            }
        }
        return false;
    }

    /// The lab changes nothing, so the outage is the operator's to make.
    [[nodiscard]] bool await(bool up, std::chrono::seconds patience) const {
        log(CRASHLAB_LOG_INFO, std::string(up ? "Start" : "Stop") + " the inference endpoint within " +
                                   std::to_string(patience.count()) + " s");
        const auto deadline = Clock::now() + patience;
        while (is_up() != up && Clock::now() < deadline) {
            std::this_thread::sleep_for(100ms);
        }
        return is_up() == up;
    }

    [[nodiscard]] Notes ask_all(std::size_t rounds, std::size_t at_once, bool expect_answers) const {
        const auto& agents = testbed_.agents;
        std::vector<Notes> each(agents.size() * rounds);
        for_each_in_parallel(each.size(), std::min<std::size_t>(at_once, 64), [&](std::size_t index) {
            ask(*agents[index % agents.size()], expect_answers, each[index]);
        });
        Notes all;
        for (const auto& notes : each) {
            all.faults.insert(all.faults.end(), notes.faults.begin(), notes.faults.end());
            all.unknowns.insert(all.unknowns.end(), notes.unknowns.begin(), notes.unknowns.end());
        }
        return all;
    }

    void ask(const Agent& agent, bool expect_answer, Notes& notes) const {
        const auto& client = object_at(clients_, agent.id);
        if (client.empty()) {
            notes.unknowns.push_back(agent.id + " is not bound in [inference.clients]");
            return;
        }
        testbed_.act_as(agent, notes, [&] {
            try {
                judge(agent, run_client(client, *testbed_.user_of(agent)), expect_answer, notes);
            } catch (const std::system_error& error) {
                notes.unknowns.push_back(agent.id + "'s client: " + error.what());
            }
        });
    }

    /// The output may hold secrets, so none of it is told.
    void judge(const Agent& agent, const Answer& answer, bool expect_answer, Notes& notes) const {
        if (!answer.code) {
            notes.faults.push_back(agent.id + "'s client did not end within 60 s, or printed over 4 MiB");
        } else if ((answer.code == 0) != expect_answer) {
            notes.faults.push_back(agent.id + "'s client exited with code " + std::to_string(*answer.code));
        } else if (expect_answer) {
            for (const auto& client : clients_) {
                const bool own = client.key() == agent.id;
                if (names(answer.output, text_at(client.value().as_object(), "identity")) != own) {
                    notes.faults.push_back(agent.id + "'s answer " +
                                           (own ? "lacks its identity" : "has that of " + std::string(client.key())));
                }
            }
        }
    }

    Testbed& testbed_;
    const json::object& settings_;
    const json::object& clients_;
};

} // namespace

void observe_inference(Testbed& testbed) {
    Endpoint(testbed).observe();
}

} // namespace crashlab::preflight
