// ego-data: makes sets and looks into them.
#include <ego/data/set.hpp>
#include <ego/train/command_line.hpp>

#include "grid/grid.hpp"
#include "simulate/simulate.hpp"

namespace ego {
namespace {

/// The schema, and what each split holds. Opening the set has checked every recording.
Json inspect(const Set& set) {
  const Schema& schema = set.schema();
  Json json = schema.to_json();
  json["splits"] = Json::object();
  for (const auto& [name, recordings] : set.splits()) {
    std::vector<Index> counts(schema.classes.size());
    double seconds = 0;
    for (const Recording& recording : recordings) {
      seconds +=
          static_cast<double>(recording.tensors.at(schema.sensors[0].name).dim(0)) / schema.sensors[0].rate;
      if (!schema.labelled()) continue;
      for (const Index label : to_vector(recording.tensors.at("label").as<Index>())) ++counts[label];
    }
    Json& split = json["splits"][name] = {
        {"count", set.examples(name)}, {"recordings", recordings.size()}, {"seconds", rounded(seconds, 1)}};
    for (std::size_t i = 0; i < counts.size() && schema.labelled(); ++i)
      split["classes"][schema.classes[i]] = counts[i];
  }
  return json;
}

void announce(const Path& folder) {
  const Set set(folder);
  std::vector<std::string> parts;
  for (const auto& entry : set.splits()) parts.push_back(text(set.examples(entry.first), ' ', entry.first));
  std::cerr << "Wrote " << folder.string() << ": " << join(parts) << " examples.\n";
}

int run(int argc, char** argv) {
  CLI::App app("Simulates, imports and inspects sets for Ego's trainers.");
  std::string kind, source, out, aligns;
  bool force = false;
  const auto command = [&](const char* name, const char* help) {
    CLI::App* sub = app.add_subcommand(name, help);
    sub->add_flag("--force", force, "Replace a set that is already there");
    return sub;
  };

  simulate::Options made;
  CLI::App* simulate = command("simulate", "Make up a small set, to try a trainer without data");
  simulate->add_option("TASK", kind, "The trainer that it is for")
      ->required()
      ->check(CLI::IsMember({"classify"}));
  simulate->add_option("--out", out, "The set folder to write")->required();
  simulate->add_option("--seed", made.seed, "The same seed gives the same set")
      ->check(CLI::NonNegativeNumber);
  simulate->add_option("--recordings", made.recordings, "How many")
      ->check(CLI::Range(12, 1'000'000))
      ->capture_default_str();
  simulate->callback([&] {
    made.out = out, made.replace = force;
    simulate::classify(made);
    announce(out);
  });

  bool skip_bad = false;
  CLI::App* importer = command("import", "Turn a downloaded data set into a set");
  importer->add_option("KIND", kind, "Which data set")->required()->check(CLI::IsMember({"grid"}));
  importer->add_option("SOURCE", source, "Its folder")->required();
  importer->add_option("--out", out, "The set folder to write")->required();
  importer->add_option("--align", aligns, "The folder of .align files, if it lies elsewhere")
      ->check(CLI::ExistingDirectory);
  importer->add_flag("--skip-bad", skip_bad, "Leave out clips that cannot be read, and name them");
  importer->callback([&] {
    Progress progress = terminal_progress();
    grid::import_set({source, out, aligns, skip_bad, force}, progress);
    announce(out);
  });

  CLI::App* look = command("inspect", "Check a set, and print what it holds as JSON");
  look->add_option("SET", source, "The set folder")->required();
  look->callback([&] { std::cout << to_text(inspect(Set(Path(source)))); });
  return run_program(app, argc, argv);
}

}  // namespace
}  // namespace ego

int main(int argc, char** argv) { return ego::run(argc, argv); }
