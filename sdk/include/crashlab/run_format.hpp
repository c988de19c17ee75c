#pragma once

#include <crashlab/abi/run_format.h>

#include <crashlab/plugin.hpp>
#include <exception>
#include <functional>

namespace crashlab {

/// The trials of one command, and the report being written on them.
class Run {
  public:
    explicit Run(const crashlab_run* table) : table_(table) {}

    [[nodiscard]] json::object summary() const { return parse_object(view(table_->summary)); }
    void write(std::string_view piece) const { table_->write(table_->context, bytes(piece)); }

    void for_each_trial(const std::function<void(json::object digest)>& visit) const {
        struct Visitor {
            const std::function<void(json::object)>& visit;
            std::exception_ptr error;
        } visitor{visit, nullptr};
        const auto take = [](void* argument, crashlab_bytes digest) {
            auto& self = *static_cast<Visitor*>(argument);
            try {
                if (!self.error) {
                    self.visit(parse_object(view(digest)));
                }
            } catch (...) {
                self.error = std::current_exception();
            }
        };
        ask(table_->for_each_trial, table_->context, +take, &visitor);
        if (visitor.error) {
            std::rethrow_exception(visitor.error);
        }
    }

  private:
    const crashlab_run* table_;
};

/// `Format` has `static void write_run(const Run&)`.
template <typename Format>
struct RunFormatOf {
    static constexpr const char* id = CRASHLAB_RUN_FORMAT;
    static constexpr crashlab_run_format table{
        sizeof(crashlab_run_format),
        [](const crashlab_run* run, crashlab_sink sink) { return answer(sink, [&] { Format::write_run(Run(run)); }); }};
};

} // namespace crashlab
