// ego-data: makes sets and looks into them.
#include <ego/data/set.hpp>
#include <ego/train/command_line.hpp>

#include "grid/grid.hpp"
#include "motion/eyenavgs.hpp"
#include "simulate/simulate.hpp"
#include "teachers/teachers.hpp"

namespace ego {
namespace {

/// The schema, and what each split holds. Opening the set has checked every recording.
Json inspect(const Set& set) {
  const Schema& schema = set.schema();
  Json json = schema.to_json();
  json["teachers"] = Json::array();
  for (const auto& entry : set.teachers()) json["teachers"].push_back(entry.first);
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

/// Of every six recordings, four are for training, one for testing and one for validation.
void write_scene(simulate::Scene scene, const std::string& task, std::uint64_t seed, Index count,
                 const ImportOptions& options) {
  scene.schema.source = {{"kind", task}, {"simulated", true}, {"seed", seed}};
  const auto record = [&](Index i) -> Imported {
    Rng rng = Rng(seed).fork(i);
    return {i % 6 == 4   ? "test"
            : i % 6 == 5 ? "validation"
                         : "train",
            {text(task, '-', i), scene.record(rng)}};
  };
  Progress silent;
  import_each(options, scene.schema, count, record, silent);
}

int run(int argc, char** argv) {
  CLI::App app("Simulates, imports, inspects and exports sets for Ego's trainers.");
  std::string kind, source, out, aligns, name;
  bool force = false, skip_bad = false;
  const auto command = [&](const char* verb, const char* help) {
    CLI::App* sub = app.add_subcommand(verb, help);
    sub->add_flag("--force", force, "Replace what is already there");
    return sub;
  };

  const std::map<std::string, simulate::Scene (*)()> scenes{{"classify", simulate::classify},
                                                            {"action", simulate::action},
                                                            {"speaker", simulate::speaker},
                                                            {"behavior", simulate::behavior}};
  std::uint64_t seed = 0;
  Index recordings = 360;
  CLI::App* simulate = command("simulate", "Make up a small set, to try a trainer without data");
  simulate->add_option("TASK", kind, "The trainer that it is for")->required()->check(CLI::IsMember(scenes));
  simulate->add_option("--out", out, "The set folder to write")->required();
  simulate->add_option("--seed", seed, "The same seed gives the same set")->check(CLI::NonNegativeNumber);
  simulate->add_option("--recordings", recordings, "How many")
      ->check(CLI::Range(12, 1'000'000))
      ->capture_default_str();
  simulate->callback([&] {
    write_scene(scenes.at(kind)(), kind, seed, recordings, {.source = kind, .out = out, .replace = force});
    announce(out);
  });

  CLI::App* importer =
      command("import", "Turn a downloaded data set into a set, or add a teacher's outputs to one");
  importer->add_option("KIND", kind, "What to import")
      ->required()
      ->check(CLI::IsMember({"grid", "eyenavgs", "teacher"}));
  importer->add_option("SOURCE", source, "The data set's folder, or the teacher's safetensors file")
      ->required();
  importer->add_option("--out", out, "The set folder to write, or to add the teacher to")->required();
  importer->add_option("--align", aligns, "grid: the folder of .align files, if it lies elsewhere")
      ->check(CLI::ExistingDirectory);
  importer->add_option("--name", name, "teacher: what to call it; by default, after its file");
  importer->add_flag("--skip-bad", skip_bad, "Leave out files that cannot be read, and name them");
  importer->callback([&] {
    if (kind == "teacher")
      return void(std::cout << to_text(teachers::import_outputs(
                      source, out, name.empty() ? Path(source).stem().string() : name, force)));
    Progress progress = terminal_progress();
    const ImportOptions options{source, out, skip_bad, force};
    kind == "grid" ? grid::import_set(options, aligns, progress) : eyenavgs::import_set(options, progress);
    announce(out);
  });

  CLI::App* look = command("inspect", "Check a set, and print what it holds as JSON");
  look->add_option("SET", source, "The set folder")->required();
  look->callback([&] { std::cout << to_text(inspect(Set(Path(source)))); });

  CLI::App* exporter = command("export", "List a set's examples and classes as JSON, for an outside teacher");
  exporter->add_option("SET", source, "The set folder")->required();
  exporter->add_option("--out", out, "A file to write instead of standard output");
  exporter->callback([&] {
    if (!out.empty() && exists(Path(out)) && !force)
      fail_in(out, "already exists; pass --force to replace it");
    const auto write = [json = teachers::export_examples(Set(Path(source)))](std::ostream& stream) {
      stream << to_text(json);
    };
    out.empty() ? write(std::cout) : write_file(out, write);
  });
  return run_program(app, argc, argv);
}

}  // namespace
}  // namespace ego

int main(int argc, char** argv) { return ego::run(argc, argv); }
