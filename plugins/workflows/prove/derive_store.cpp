#include <crashlab/search.hpp>

#include "derivation.hpp"

namespace crashlab::prove {
namespace {

constexpr const char* postgres_packages =
    "^(pg|pg-promise|postgres|slonik|psycopg|psycopg2|psycopg_pool|pg8000|asyncpg)$";
constexpr const char* sqlite_packages = "sqlite|^(sql\\.js|libsql|@libsql/client)$";
constexpr const char* other_stores = "^(mongoose|mongodb|mysql|mysql2|mariadb|mssql|redis|ioredis|pymongo|flask_pymongo"
                                     "|mongoengine|pymysql|mysqlclient|MySQLdb|flask_mysqldb)$";
constexpr const char* hosted_services =
    "^(@supabase/|@clerk/|@auth0/|@neondatabase/|@planetscale/|@aws-sdk/client-(dynamodb|cognito))"
    "|^(supabase|firebase|firebase[-_]admin|express-openid-connect|express-oauth2-jwt-bearer)$";
constexpr const char* postgres_url = R"(\bpostgres(?:ql)?(?:\+\w+)?://)";

std::string find_package(const std::set<std::string>& packages, const char* pattern) {
    const auto found = std::ranges::find_if(packages, [&](const auto& name) { return matches(name, pattern); });
    return found != packages.end() ? *found : "";
}

/// What the code does counts for more than what the manifest lists.
std::string find_kind(const Derivation& derivation) {
    if (const auto service = find_package(derivation.imported, hosted_services); !service.empty()) {
        throw Obstacle("hosted_service", "the app uses " + quote(service) + ", whose service a box cannot reach");
    }
    for (const auto* packages : {&derivation.imported, &derivation.listed}) {
        if (const auto store = find_package(*packages, other_stores); !store.empty()) {
            throw Obstacle("unsupported_datastore",
                           "the app uses " + quote(store) + "; only SQLite and PostgreSQL are set up");
        }
        if (!find_package(*packages, postgres_packages).empty()) {
            return "postgres";
        }
        if (!find_package(*packages, sqlite_packages).empty() || derivation.code_has(R"(["'`]sqlite:)")) {
            return "sqlite";
        }
    }
    return derivation.code_has(postgres_url) ? "postgres" : "none";
}

bool is_location_variable(const std::string& name) {
    return matches(name, "(^|_)(DB|DATABASE|SQLITE3?|PG|POSTGRES|POSTGRESQL|SQLALCHEMY)"
                         "(_?(URL|URI|DSN|PATH|FILE|FILENAME|STORAGE|LOCATION|CONN(ECTION)?(_?(STR|STRING|URL|INFO))?))"
                         "?$|(^|_)(DSN|CONNECTION_STRING)$") &&
           !matches(name, "SENTRY|^(USE|RESET|SEED|INIT)_");
}

/// Only those that the app does not apply by itself.
void find_sql_files(const Derivation& derivation, json::object& store) {
    const auto is_named = [&](const std::string& name) {
        const auto pattern = R"([/"'`])" + literally(name) + R"(/?["'`])";
        return derivation.code_has(pattern) || contains(derivation.start + derivation.migrate + derivation.seed, name);
    };
    const auto is_listed = [&](const fs::path& directory) {
        return !directory.empty() && is_named(directory.filename()) &&
               derivation.code_has(R"(readdir|listdir|glob\(|iterdir|scandir|(?i:migrate\w*\())");
    };
    std::vector<std::string> schema;
    std::vector<std::string> steps;
    std::vector<std::string> seeds;
    for (const fs::path path : derivation.app.matching(R"((?i)\.sql$)")) {
        const auto name = path.stem().string();
        if (is_named(path.filename()) ||
            matches(path.native(), R"((?i)(^|/)tests?/|(^|[/._-])(down|undo|rollback)\.sql$)")) {
            continue;
        }
        if (names_seed(name) || names_seed(path.parent_path().filename().native()) ||
            matches(name, "^((sample|test|demo)[_-])?data$|^fixtures$")) {
            if (derivation.seed.empty() && !is_listed(path.parent_path())) {
                seeds.push_back(path);
            }
        } else if (matches(path.native(), R"((^|/)(migrations?|migrate|drizzle)/|(^|/)[vV]?\d+[_.-][^/]*$)")) {
            if (derivation.migrate.empty() && !is_listed(path.parent_path())) {
                steps.push_back(path);
            }
        } else if (derivation.migrate.empty() &&
                   matches(name, "(?i)schema|^(init|setup|tables|create|db|database|structure)")) {
            schema.push_back(path);
        }
    }
    // Beside migrations, a schema is their sum.
    auto files = steps.empty() ? schema : steps;
    files.insert(files.end(), seeds.begin(), seeds.end() - (seeds.empty() ? 0 : 1));
    store["migrations"] = to_array(files);
    store["seed_sql"] = seeds.empty() ? json::value() : json::string(seeds.back());
}

bool makes_tables(const Derivation& derivation, const json::object& store) {
    return !derivation.migrate.empty() || !derivation.seed.empty() || !array_at(store, "migrations").empty() ||
           !store.at("seed_sql").is_null() ||
           derivation.code_has(
               R"((?i)create\s+table|create_all\(|create_?tables?\(|\.sync\(|synchronize|migrat|\.sql\b)");
}

/// An app with a fixed address gets a database of that name, for a user of that name.
void follow_fixed_address(const Derivation& derivation, json::object& store) {
    const auto url = derivation.find_in_code("(" + std::string(postgres_url) + R"([^"'`\s]*))");
    const auto setting = [&](const char* in_url, const std::string& key) {
        const auto value = first_match(url, in_url);
        return value.empty() ? derivation.find_in_code(R"((?:["' ])" + key + R"(=|\b)" + key +
                                                       R"(["']?\s*[:=]\s*["'])(\w[\w.-]*))")
                             : value;
    };
    if (const auto host = first_match(url, R"(://(?:[^@/]*@)?([\w.-]+))");
        !matches(host, R"(^(|localhost|127\.0\.0\.1)$)")) {
        throw Obstacle("hosted_service", "the address of the app's database, at " + quote(host) +
                                             ", is fixed in its code; read it from a variable such as DATABASE_URL");
    }
    for (const auto& [key, value] : {std::pair("user", setting(R"(://(\w[\w-]*)[^@/]*@)", "user")),
                                     std::pair("database", setting(R"(://[^/]*/(\w[\w-]*))", "(?:dbname|database)"))}) {
        if (!value.empty()) {
            store[key] = value;
        }
    }
    if (const auto port = first_match(url, R"(:(\d{4})/)"); !port.empty()) {
        store["port"] = std::stoi(port);
    }
}

/// Row-level security is worth only as much as the role that the app connects with.
void choose_role(Derivation& derivation, json::object& store) {
    const auto as_superuser = std::string(postgres_url) + "postgres[:@]";
    const bool superuser =
        text_at(store, "user") == "postgres" || std::ranges::any_of(derivation.variables, [&](const auto& variable) {
            return matches(variable.second.sample, as_superuser) ||
                   (matches(variable.first, "USER(NAME)?$") && variable.second.sample == "postgres");
        });
    if (superuser) {
        store["superuser"] = true;
    }
    const auto* policies = R"((?i)row\s+level\s+security)";
    if (derivation.code_has(policies) ||
        std::ranges::any_of(derivation.app.matching(R"((?i)\.sql$)"),
                            [&](const auto& path) { return matches(derivation.app.read(path), policies); })) {
        derivation.notes.push_back(
            std::string(superuser ? "the app names the user postgres, so it connects as a superuser, whom no row-level "
                                    "security binds"
                                  : "the app connects as its tables' owner and no superuser, so only forced row-level "
                                    "security binds it") +
            "; if yours does not, set data_store.superuser or data_store.role in a --recipe");
    }
}

void lead_to_postgres(Derivation& derivation, json::object& store) {
    static const std::map<std::string, std::string> parts{{"HOST(NAME)?", "127.0.0.1"},
                                                          {"PORT", "5432"},
                                                          {"USER(NAME)?|NAME|DB|DATABASE", "postgres"},
                                                          {"PASS(WORD)?", std::string(dummy_secret)}};
    bool led = false;
    for (const auto& [name, use] : derivation.variables) {
        for (const auto& [part, value] : parts) {
            if (matches(name, "(^|_)(DB|DATABASE|PG|POSTGRES)_?(" + part + ")$")) {
                derivation.env[name] = value;
                led = true;
            }
        }
        if (!derivation.env.contains(name) && (is_location_variable(name) || matches(use.sample, postgres_url))) {
            // SQLAlchemy picks its driver by the scheme.
            const auto scheme = first_match(use.sample, R"(^(postgresql\+\w+)://)");
            derivation.env[name] = scheme.empty() ? "{PGURL}" : scheme + "://postgres@127.0.0.1:5432/postgres";
            led = true;
        }
    }
    if (!led) {
        follow_fixed_address(derivation, store);
    }
    choose_role(derivation, store);
}

void lead_to_sqlite(Derivation& derivation, json::object& store) {
    const auto in_code = derivation.find_in_code(R"(["'`](?:sqlite:///|file:)?([^"'`\s:]*\.(?:db|db3|sqlite3?))["'`])");
    json::array names;
    for (const auto& [name, use] : derivation.variables) {
        if (matches(name, "(^|_)(DATA|DB|DATABASE)_DIR$")) {
            derivation.env[name] = "{DATA}";
            store["path"] = "{DATA}/" + fs::path(in_code).filename().string();
        } else if (is_database_file(use.sample) && matches(use.sample, R"(^(\./)?\w[\w./-]*$)")) {
            // A seed may have this path written into it.
            derivation.env[name] = use.sample;
            store["path"] = use.sample;
            names.emplace_back(name);
        } else if (is_location_variable(name) || is_database_file(use.sample) || name == "DB_NAME") {
            const bool alchemy = use.sample.starts_with("sqlite:///") ||
                                 (matches(name, "UR[LI]$") && derivation.code_has("(?i)sqlalchemy"));
            derivation.env[name] =
                (alchemy ? "sqlite:///" : first_match(use.sample, "^(sqlite:|file:)")) + std::string(default_database);
            names.emplace_back(name);
        }
    }
    if (names.empty() && !store.contains("path") && !in_code.empty()) {
        // The copy is writable, so a path inside it will do.
        if (matches(in_code, "^/.*/") && !in_code.starts_with("/tmp/") &&
            !derivation.code_has(R"(\+\s*["'`])" + literally(in_code))) {
            throw Obstacle("db_path_hardcoded",
                           "the database is fixed at " + quote(in_code) +
                               ", which a box cannot write to; read it from a variable such as DB_PATH");
        }
        store["path"] = in_code;
    }
    store["env"] = std::move(names);
}

/// Alembic has an address of its own, which must be the one that the app was given.
void lead_alembic(Derivation& derivation) {
    for (const auto& variable : derivation.env) {
        if (contains(derivation.migrate, "-m alembic") &&
            matches(text_of(variable.value()), R"(^(\{PGURL\}|postgresql\+|sqlite:///))")) {
            derivation.migrate = R"(sed -i "s|^sqlalchemy\.url *=.*|sqlalchemy.url = $)" + std::string(variable.key()) +
                                 R"(|" alembic.ini && )" + derivation.migrate;
            return;
        }
    }
}

} // namespace

json::object derive_store(Derivation& derivation) {
    const auto kind = find_kind(derivation);
    json::object store{{"kind", kind}};
    if (kind == "none") {
        return store;
    }
    find_sql_files(derivation, store);
    if (makes_tables(derivation, store)) {
        (kind == "postgres" ? lead_to_postgres : lead_to_sqlite)(derivation, store);
        lead_alembic(derivation);
    } else if (kind == "sqlite" && std::ranges::any_of(derivation.app.files, is_database_file)) {
        store["keep_files"] = true;
    } else {
        throw Obstacle("no_seed", "nothing in the app makes its tables: it has no migration, schema or seed");
    }
    return store;
}

} // namespace crashlab::prove
