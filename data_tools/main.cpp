// ego-data: makes sets and looks into them.
#include <ego/data/set.hpp>
#include <ego/train/command_line.hpp>

#include "ami/ami.hpp"
#include "conversations.hpp"
#include "grid/grid.hpp"
#include "motion/eyenavgs.hpp"
#include "simulate/simulate.hpp"
#include "simulate/ttm.hpp"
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
void write_scene(const std::string& task, std::uint64_t seed, Index count, const ImportOptions& options) {
  const Json source{{"kind", task}, {"simulated", true}, {"seed", seed}};
  const auto split = [](Index i) { return i % 6 == 4 ? "test" : i % 6 == 5 ? "validation" : "train"; };
  Progress silent;
  if (task == "ttm") {
    ttm::Builder builder(simulate::chat_sensors(), source, {.paper = options.paper_protocol});
    const auto record = [&](Index i) {
      ttm::Video video = simulate::chat(Rng(seed).fork(i));
      video.name = text(task, '-', i), video.split = split(i);
      return video;
    };
    return import_videos(options, builder, count, record, silent);
  }
  simulate::Scene scene = task == "classify"  ? simulate::classify()
                          : task == "action"  ? simulate::action()
                          : task == "speaker" ? simulate::speaker()
                                              : simulate::behavior();
  scene.schema.source = source;
  const auto record = [&](Index i) -> Imported {
    Rng rng = Rng(seed).fork(i);
    return {split(i), {text(task, '-', i), scene.record(rng)}};
  };
  import_each(options, scene.schema, count, record, silent);
}

int run(int argc, char** argv) {
  CLI::App app("Simulates, imports, inspects and exports sets for Ego's trainers.");
  std::string kind, source, out, aligns, name, protocol = "causal";
  bool force = false, skip_bad = false;
  const auto command = [&](const char* verb, const char* help) {
    CLI::App* sub = app.add_subcommand(verb, help);
    sub->add_flag("--force", force, "Replace what is already there");
    return sub;
  };

  const auto add_protocol = [&](CLI::App* sub) {
    sub->add_option("--protocol", protocol,
                    "For talking-to-me: paper lets labels and the future into the inputs")
        ->check(CLI::IsMember({"causal", "paper"}))
        ->capture_default_str();
  };
  const auto options = [&]() -> ImportOptions {
    if (protocol == "paper" && kind != "ttm" && kind != "ami")
      throw CLI::ValidationError("--protocol", "goes with talking-to-me, not with " + kind);
    return {source.empty() ? kind : source, out, skip_bad, force, protocol == "paper"};
  };

  std::uint64_t seed = 0;
  Index recordings = 360;
  CLI::App* simulate = command("simulate", "Make up a small set, to try a trainer without data");
  simulate->add_option("TASK", kind, "The trainer that it is for")
      ->required()
      ->check(CLI::IsMember({"classify", "action", "speaker", "behavior", "ttm"}));
  simulate->add_option("--out", out, "The set folder to write")->required();
  simulate->add_option("--seed", seed, "The same seed gives the same set")->check(CLI::NonNegativeNumber);
  simulate->add_option("--recordings", recordings, "How many")
      ->check(CLI::Range(12, 1'000'000))
      ->capture_default_str();
  add_protocol(simulate);
  simulate->callback([&] {
    write_scene(kind, seed, recordings, options());
    announce(out);
  });

  CLI::App* importer =
      command("import", "Turn a downloaded data set into a set, or add a teacher's outputs to one");
  importer->add_option("KIND", kind, "What to import")
      ->required()
      ->check(CLI::IsMember({"grid", "eyenavgs", "ami", "teacher"}));
  importer->add_option("SOURCE", source, "The data set's folder, or the teacher's safetensors file")
      ->required();
  importer->add_option("--out", out, "The set folder to write, or to add the teacher to")->required();
  importer->add_option("--align", aligns, "grid: the folder of .align files, if it lies elsewhere")
      ->check(CLI::ExistingDirectory);
  importer->add_option("--name", name, "teacher: what to call it; by default, after its file");
  importer->add_flag("--skip-bad", skip_bad, "Leave out files that cannot be read, and name them");
  add_protocol(importer);
  importer->callback([&] {
    if (kind == "teacher")
      return void(std::cout << to_text(teachers::import_outputs(
                      source, out, name.empty() ? Path(source).stem().string() : name, force)));
    Progress progress = terminal_progress();
    if (kind == "grid") grid::import_set(options(), aligns, progress);
    if (kind == "eyenavgs") eyenavgs::import_set(options(), progress);
    if (kind == "ami") ami::import_set(options(), progress);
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
