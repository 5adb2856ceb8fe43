// ego-data: makes sets and looks into them.
#include <ego/data/set_writer.hpp>
#include <ego/front/published.hpp>
#include <ego/train/command_line.hpp>

#include "conversations.hpp"
#include "files/fetch.hpp"
#include "importers.hpp"
#include "sheet/sheet.hpp"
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
      for (const Index label : to_vector(recording.tensors.at("label").as<Index>()))
        counts[std::max<Index>(label, 0)] += label != kNoLabel ? 1 : 0;
    }
    Json& split = json["splits"][name] = {
        {"count", set.examples(name)}, {"recordings", recordings.size()}, {"seconds", rounded(seconds, 1)}};
    for (std::size_t i = 0; i < counts.size() && schema.labelled(); ++i)
      split["classes"][schema.classes[i]] = counts[i];
  }
  return json;
}

/// Of every six recordings, four are for training, one for testing and one for validation.
Import simulated(const std::string& task, std::uint64_t seed, Index count, bool paper_protocol) {
  const Json source{{"kind", task}, {"simulated", true}, {"seed", seed}};
  const ttm::Builder builder(simulate::chat_sensors(), source, {.paper = paper_protocol});
  const simulate::Scene scene = task == "classify"  ? simulate::classify()
                                : task == "action"  ? simulate::action()
                                : task == "speaker" ? simulate::speaker()
                                                    : simulate::behavior();
  Import import = task == "ttm" ? conversations(builder) : Import{scene.schema};
  import.schema.source.update(source);
  const auto chats = std::make_shared<const ttm::Builder>(builder);
  for (Index i = 0; i < count; ++i) {
    const std::string name = text(task, '-', i), split = i % 6 == 4   ? "test"
                                                         : i % 6 == 5 ? "validation"
                                                                      : "train";
    import.jobs.push_back({name, split, [=, record = scene.record]() -> Imported {
                             Rng rng = Rng(seed).fork(i);
                             if (task != "ttm") return {{{split, {name, record(rng)}}}};
                             ttm::Video video = simulate::chat(rng);
                             video.name = name, video.split = split;
                             return built(*chats, video);
                           }});
  }
  return import;
}

struct Importer {
  Import (*plan)(const ImportOptions&);
  std::string takes;  // besides the options that all take
};

const std::map<std::string, Importer>& importers() {
  const std::string media = " --size --fps --pictures --sample-rate ",
                    heard = "--protocol --front-ends --language";
  static const std::map<std::string, Importer> all{
      {"clips", {clips::plan, media + "--seconds"}},
      {"states", {states::plan, media + heard}},
      {"epic", {epic::plan, media + "--seconds --annotations"}},
      {"easycom", {easycom::plan, media + "--seconds --task " + heard}},
      {"aria", {aria::plan, media}},
      {"ego4d", {ego4d::plan, media + "--annotations --ttm-rule " + heard}},
      {"grid", {grid::plan, "--annotations"}},
      {"eyenavgs", {eyenavgs::plan, ""}},
      {"ami", {ami::plan, "--protocol --front-ends"}},
      {"teacher", {nullptr, "--name"}}};
  return all;
}

/// An option whose value is one of two words, and sets `value` if it is the second.
template <class Flag>
void add_choice(CLI::App* app, const char* name, const char* off, const char* on, Flag& value,
                const char* help) {
  app->add_option_function<std::string>(
         name, [&value, on](const std::string& word) { value = word == on; }, help)
      ->check(CLI::IsMember({off, on}));
}

constexpr const char* kProtocol = "For talking-to-me: paper lets labels and the future into the inputs";

void add_import_options(CLI::App* importer, ImportOptions& options) {
  importer->add_option("--limit", options.limit, "Only this many recordings, from all splits")
      ->check(CLI::PositiveNumber);
  importer->add_flag("--strict,!--skip-bad", options.strict, "Stop at anything that would be skipped");
  importer->add_flag("--dry-run", options.dry_run, "Only say how much disk it would take");
  CLI::Option_group* own = importer->add_option_group("For some kinds");
  own->add_option("--annotations,--align", options.annotations, "Their folder, if it lies elsewhere")
      ->check(CLI::ExistingDirectory);
  own->add_option_function<std::array<Index, 2>>(
         "--size", [&](const auto& size) { options.size = size; }, "WIDTHxHEIGHT of the stored pictures")
      ->delimiter('x')
      ->check(CLI::Range(8, 4096));
  own->add_option("--fps", options.frame_rate, "Frames a second")->check(CLI::Range(0.1, 240.0));
  own->add_option("--sample-rate", options.sample_rate, "Of the sound, in Hz; by default 16000")
      ->check(CLI::Range(4000, 192000));
  own->add_option("--seconds", options.seconds, "Length of an example")->check(CLI::Range(0.05, 600.0));
  add_choice(own, "--pictures", "raw", "jpeg", options.jpeg, "How they are stored");
  add_choice(own, "--task", "speaker", "ttm", options.for_ttm, "Which trainer it is for");
  add_choice(own, "--protocol", "causal", "paper", options.paper_protocol, kProtocol);
  own->add_option(
      "--front-ends", options.front_ends,
      "For talking-to-me: default, or a list of the models that find faces and make head and text features");
  own->add_option("--language", options.language, "That Whisper transcribes")->capture_default_str();
  add_choice(own, "--ttm-rule", "target", "is_at_me", options.is_at_me,
             "Which of Ego4D's fields means talking to me");
}

int run(int argc, char** argv) {
  CLI::App app("Simulates, imports, inspects and exports sets for Ego's trainers.");
  std::string kind, source, out, name;
  ImportOptions options;
  const bool& force = options.replace;
  const auto command = [&](const char* verb, const char* help) {
    CLI::App* sub = app.add_subcommand(verb, help);
    sub->add_flag("--force", options.replace, "Replace what is already there");
    return sub;
  };
  const auto check_free = [&] {
    if (!out.empty() && exists(Path(out)) && !force)
      fail_in(out, "already exists; pass --force to replace it");
  };

  std::uint64_t seed = 0;
  Index recordings = 360;
  CLI::App* simulate = command("simulate", "Make up a small set, to try a trainer without data");
  simulate->add_option("TASK", kind, "The trainer that it is for")
      ->required()
      ->check(CLI::IsMember({"classify", "action", "speaker", "behavior", "ttm"}));
  simulate->add_option("--out", options.out, "The set folder to write")->required();
  simulate->add_option("--seed", seed, "The same seed gives the same set")->check(CLI::NonNegativeNumber);
  simulate->add_option("--recordings", recordings, "How many")
      ->check(CLI::Range(12, 1'000'000))
      ->capture_default_str();
  add_choice(simulate, "--protocol", "causal", "paper", options.paper_protocol, kProtocol);
  simulate->callback([&] {
    if (options.paper_protocol && kind != "ttm")
      throw CLI::ValidationError("--protocol", "goes with ttm, not with " + kind);
    options.source = kind;
    Progress silent;
    run_import(simulated(kind, seed, recordings, options.paper_protocol), options, silent);
    std::cerr << "Wrote " << options.out.string() << ".\n";
  });

  CLI::App* importer = command(
      "import", "Turn a data set or your own recordings into a set, or add a teacher's outputs to one");
  importer->add_option("KIND", kind, "What to import")->required()->check(CLI::IsMember(importers()));
  importer
      ->add_option("SOURCE", options.source,
                   "The data's folder, your CSV list, or the teacher's safetensors file")
      ->required();
  importer->add_option("--out", options.out, "The set folder to write, or to add the teacher to")->required();
  add_import_options(importer, options);
  CLI::App* particular = importer->get_option_group("For some kinds");
  particular->add_option("--name", name, "What to call a teacher; by default, after its file");
  importer->callback([&] {
    const Importer& own = importers().at(kind);
    for (const CLI::Option* option : particular->get_options()) {
      if (!option->empty() && !own.takes.contains(option->get_name()))
        throw CLI::ValidationError(option->get_name(), "does not go with " + kind);
    }
    if (own.plan == nullptr)
      return void(
          std::cout << to_text(teachers::import_outputs(
              options.source, options.out, name.empty() ? options.source.stem().string() : name, force)));
    Progress progress = terminal_progress();
    run_import(own.plan(options), options, progress);
  });

  CLI::App* look = command("inspect", "Check a set, print what it holds as JSON, and draw a contact sheet");
  look->add_option("SET", source, "The set folder")->required();
  look->add_option("--sheet", out, "The HTML file to draw in; by default contact-sheet.html in the set");
  look->callback([&] {
    check_free();
    const Set set{Path(source)};
    std::cout << to_text(inspect(set)) << std::flush;
    const Path file = out.empty() ? Path(source) / SetWriter::kSheet : Path(out);
    if (out.empty() && ::access(source.c_str(), W_OK) != 0)
      return void(std::cerr << "The set is read-only; --sheet draws its contact sheet elsewhere.\n");
    write_file(file, [page = contact_sheet(set)](std::ostream& stream) { stream << page; });
    std::cerr << "Contact sheet: " << file.string() << '\n';
  });

  std::vector<std::string> wanted{"yunet", "whisper-tiny", "minilm"};
  CLI::App* fetcher =
      command("fetch", "Download the published models that read faces and words from a video");
  fetcher->add_option("MODEL", wanted, "Which")
      ->check(CLI::IsMember(published_models()))
      ->capture_default_str();
  fetcher->add_option("--from", source, "Copy one model's files from this folder instead")
      ->check(CLI::ExistingDirectory);
  fetcher->callback([&] {
    if (!source.empty() && wanted.size() != 1) throw CLI::ValidationError("--from", "takes one MODEL");
    Progress progress = terminal_progress();
    std::vector<std::string> problems;
    for (const std::string& model : wanted) {
      try {
        fetch(model, front::models_folder(), source, force, progress);
      } catch (const Error& error) {
        problems.emplace_back(error.what());
      }
    }
    if (!problems.empty()) throw Error(join(problems, "\nerror: "));
  });

  CLI::App* exporter = command("export", "List a set's examples and classes as JSON, for an outside teacher");
  exporter->add_option("SET", source, "The set folder")->required();
  exporter->add_option("--out", out, "A file to write instead of standard output");
  exporter->callback([&] {
    check_free();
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
