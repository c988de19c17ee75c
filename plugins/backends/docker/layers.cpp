#include "layers.hpp"

#include "labels.hpp"
#include "reclaim.hpp"

#include <crashlab/box_layout.hpp>
#include <crashlab/host.hpp>
#include <crashlab/sha256.hpp>

namespace crashlab::docker {
namespace {

/// How long `gc` spares the images of a run that it cannot see. One that loses them makes them again.
constexpr std::chrono::hours longest_run{24};

std::string name_with(const std::string& tag) {
    return std::string(labels::layer_repository) + ":" + tag;
}

Archive::Entries own_settings() {
    Archive::Entries entries;
    for (const auto& [path, text] : box::own_settings) {
        entries[path] = {Archive::Entry::Kind::text, std::string(text)};
    }
    // A tmpfs takes the mode of the directory that it covers.
    for (const auto* place : {"/workspace", "/var/lib/agent"}) {
        entries[place] = {};
    }
    return entries;
}

/// A container that never starts. Files are put in it, and it becomes an image.
class Scaffold {
  public:
    Scaffold(const Engine& engine, const std::string& image, std::string tag, std::string_view role)
        : engine_(engine), tag_(std::move(tag)) {
        auto marks = labels::for_container(longest_run);
        marks.insert({{labels::layer, tag_}, {labels::role, role}});
        name_ = text_at(marks, labels::name);
        engine_.post("/containers/create?name=" + name_,
                     {{"Image", image},
                      {"Entrypoint", json::array{std::string_view(box::supervisor_in_image)}},
                      {"Labels", marks},
                      {"HostConfig", json::object{{"NetworkMode", "none"}}}});
    }
    Scaffold(const Scaffold&) = delete;
    Scaffold& operator=(const Scaffold&) = delete;
    ~Scaffold() {
        try {
            engine_.remove_container(name_);
        } catch (const std::exception& error) {
            log(CRASHLAB_LOG_WARNING, "the container " + name_ + " is left for `crashlab gc`: " + error.what());
        }
    }

    void put(const Archive& archive, int inputs = -1) const {
        if (!archive.entries().empty()) {
            engine_.call({.method = "PUT",
                          .target = "/containers/" + name_ + "/archive?path=/",
                          .headers = {{"Content-Type", "application/x-tar"}},
                          .write_body = [&](const ByteSink& sink) { archive.write(sink, inputs); },
                          .patience = long_patience});
        }
    }

    template <typename Predicate>
    void put_where(const Archive& archive, int inputs, Predicate wanted) const {
        auto entries = archive.entries();
        std::erase_if(entries, [&](const auto& entry) { return !wanted(entry.first); });
        put(Archive(std::move(entries), inputs), inputs);
    }

    [[nodiscard]] bool has(const std::string& path) const {
        return engine_.call({"HEAD", "/containers/" + name_ + "/archive?path=" + url_encoded(path)}, {not_found}).ok();
    }

    /// The image takes the container's labels.
    void commit() const {
        engine_.call({.method = "POST",
                      .target = "/commit?pause=0&container=" + name_ +
                                "&repo=" + url_encoded(labels::layer_repository) + "&tag=" + tag_,
                      .headers = {{"Content-Type", "application/json"}},
                      .body = "{}",
                      .patience = long_patience});
    }

  private:
    const Engine& engine_;
    std::string tag_;
    std::string name_;
};

} // namespace

Layers::Layers(const Engine& engine) : engine_(engine), settings_(own_settings()) {}

Layers::~Layers() {
    try {
        for (const auto& name : per_run_) {
            remove_image(engine_, name);
        }
        if (kept_any_) {
            trim_images(engine_);
        }
    } catch (const std::exception& error) {
        log(CRASHLAB_LOG_WARNING, std::string("an image is left for `crashlab gc`: ") + error.what());
    }
}

std::string Layers::runtime_tag(const BaseImage& base, const BoxContent& content) const {
    Sha256 hash;
    hash.add(base.id).add(content.supervisor->sha256()).add(settings_.sha256());
    for (const auto& mount : content.mounts) {
        hash.add(mount->sha256());
    }
    return hash.hex();
}

std::string Layers::files_tag(const BaseImage& base, const BoxContent& content) const {
    const std::array parts{content.files, content.fallbacks, content.per_run};
    auto beneath = runtime_tag(base, content);
    if (std::ranges::all_of(parts, [](const auto& part) { return part->entries().empty(); })) {
        return beneath;
    }
    Sha256 hash;
    hash.add(beneath);
    std::ranges::for_each(parts, [&](const auto& part) { hash.add(part->sha256()); });
    return hash.hex();
}

std::string Layers::name_for(const BaseImage& base, const BoxContent& content) const {
    return name_with(files_tag(base, content));
}

template <typename Fill>
void Layers::make_layer(const std::string& parent, const std::string& tag, std::string_view role, Fill fill) {
    const auto turn = turns_.get(tag, [] { return std::make_shared<std::mutex>(); });
    const std::scoped_lock own_turn(*turn);
    if (inspect_image(engine_, name_with(tag))) {
        return;
    }
    const Scaffold scaffold(engine_, parent, tag, role);
    fill(scaffold);
    scaffold.commit();
    const std::scoped_lock lock(mutex_);
    if (role == labels::per_run_role) {
        per_run_.push_back(name_with(tag));
    } else {
        kept_any_ = true;
    }
}

void Layers::make(const BaseImage& base, const BoxContent& content, int inputs) {
    const auto runtime = runtime_tag(base, content);
    make_layer(base.id, runtime, labels::runtime_role, [&](const Scaffold& scaffold) {
        scaffold.put(settings_);
        for (const auto& mount : content.mounts) {
            scaffold.put(*mount);
        }
        scaffold.put(*content.supervisor);
    });
    const auto role = content.per_run->entries().empty() ? labels::files_role : labels::per_run_role;
    make_layer(name_with(runtime), files_tag(base, content), role, [&](const Scaffold& scaffold) {
        scaffold.put(*content.files, inputs);
        scaffold.put_where(*content.fallbacks, inputs, [&](const auto& path) { return !scaffold.has(path); });
        // A bundle of the host's own packages would otherwise pass for a package that the image lacks.
        scaffold.put_where(*content.per_run, inputs, [&](const auto& path) {
            return !path.starts_with("/usr/") || scaffold.has(fs::path(path).parent_path());
        });
    });
}

} // namespace crashlab::docker
