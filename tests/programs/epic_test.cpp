// A miniature EPIC-KITCHENS-100.
#include "ego/adapt/tasks/scores.hpp"

#include "importing.hpp"
#include "support/films.hpp"

using namespace ego;
using namespace ego::testing;

namespace {

/// Its frame columns are wrong, as they must not be read.
std::string narration(const std::string& id, const char* start, const char* stop, const char* action) {
  return text(id, ',', id.substr(0, 3), ',', id.substr(0, id.rfind('_')), ",,00:00:", start, ",00:00:", stop,
              ",1,2", *action != 0 ? text(",\"do it, now\",do,", action, ",\"['a', 'b']\",\"[0, 1]\"") : "",
              "\r\n");
}

void make_kitchens(const Shell& shell) {
  make_film(shell, "EPIC-KITCHENS/P01/videos/P01_01.MP4", {.rate = "60000/1001"});
  make_film(shell, "EPIC-KITCHENS/P01/videos/P01_102.MP4", {.rate = "50", .size = "64x48"});
  make_film(shell, "EPIC-KITCHENS/P18/videos/P18_01.MP4", {.rate = "30000/1001", .channels = 2});
  shell.must("cd EPIC-KITCHENS/P01/videos && for n in 12 13; do cp P01_01.MP4 P01_$n.MP4; done");
  const std::string
      first =
          "narration_id,participant_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,"
          "start_frame,stop_frame",
      header = first + ",narration,verb,verb_class,noun,noun_class,all_nouns,all_noun_classes\r\n";
  const auto table = [&](const char* name, const std::string& rows) {
    put(shell / text("labels/EPIC_100_", name, ".csv"), rows);
  };
  table("train", header + narration("P01_01_1", "00.50", "02.00", "0,tap,0") +
                     narration("P01_01_10", "05.00", "06.02", "1,tap,0") +
                     narration("P01_01_2", "02.00", "05.00", "0,pan,1") +
                     narration("P01_102_1", "01.00", "03.00", "1,tap,0") +
                     narration("P01_102_2", "04.00", "09.00", "1,tap,0") +
                     narration("P02_01_1", "01.00", "03.00", "1,tap,0"));
  table("validation", header + narration("P01_12_1", "01.00", "02.00", "0,tap,0") +
                          narration("P18_01_1", "01.00", "02.00", "1,pan,1"));
  table("test_timestamps", first + '\n' + narration("P01_13_1", "01.00", "02.00", ""));
  table("verb_classes", "id,key,instances,category\r\n0,take,\"['get', 'grab']\",a\r\n1,turn-on,['on'],b");
  table("noun_classes", "id,key,instances,category\r\n0,tap,['tap'],a\r\n1,pan:frying,['pan'],b");
  table("tail_verbs", "verb\n1\n");
  table("tail_nouns", "noun\n");
  table("unseen_participant_ids_validation", "participant_id\nP18\n");
}

}  // namespace

TEST_CASE("EPIC imports by timestamp from a partial download, trains and evaluates") {
  const Shell shell;
  make_kitchens(shell);
  shell("ego-data import epic EPIC-KITCHENS --out set")
      .check_failed(1, {"verb_classes.csv", "--annotations"});
  shell("ego-data import epic EPIC-KITCHENS --annotations labels --out set --size 64x32")
      .check_failed(0, {"Expect up to", "P02_01.MP4: the video is missing", "EPIC_100_train.csv: line 6",
                        "past the end", "4 train (from 2)"});
  const Set set(shell / "set");
  CHECK(set.schema().classes ==
        std::vector<std::string>{"take tap", "take pan:frying", "turn-on tap", "turn-on pan:frying"});
  const Recording kitchen = named(set, "train", "P01_01");
  CHECK(values_of<Index>(kitchen, "label") == std::vector<Index>{0, 1, 2});
  CHECK(values_of<double>(kitchen, "span") == std::vector{0.5, 2.0, 2.0, 5.0, 5.0, 6.0});
  CHECK(values_of<double>(kitchen, "time") == std::vector{1.25, 3.5, 5.5});
  for (const Recording& recording : std::views::values(set.splits()) | std::views::join)
    check_lined_up(recording, set.schema());
  CHECK(std::ranges::count_if(std::views::iota(0, 495),
                              [](int i) { return lot_of(text("P01_", i)) < 0.08; }) > 25);

  shell.must(text("ego-action train set --out run", kBrief));
  const Json scores = shell("ego-action eval run set --predictions p.csv").json();
  CHECK(lines(contents(shell / "p.csv")) == 3);  // with the action that training lacks
  for (const char* subset : {"unseen", "tail"}) CHECK(scores[subset]["verb"].is_number());
  CHECK(scores["tail"]["noun"].is_null());
  CHECK(scores["pairs"]["top5"] == 100);
  shell("ego-action eval run set --split unlabelled").check_failed(1, {"'unlabelled'", "without labels"});
  CHECK(shell("ego-action predict run set --split unlabelled").out.contains("P01_13"));
  CHECK(lines(shell("ego-action predict run EPIC-KITCHENS/P01/videos/P01_13.MP4").out) > 1);
}

TEST_CASE("an action's official rank is that of its pair, and it is tail if either part is") {
  const Tensor<float> verbs = tensor({3, 2}, {2, 0, 2, 0, 0, 1}),
                      nouns = tensor({3, 3}, {3, 1, 0, 3, 1, 0, 0, 1, 5});
  const Batch subsets{{"unseen", tensor<Index>({3}, {0, 1, 1}) == 1},
                      {"tail", tensor<Index>({3, 2}, {1, 0, 0, 1, 0, 0}) == 1}};
  // The true pairs come first, last of six, and first.
  const Json scores = adapt::pair_scores(
      {verbs, nouns}, {tensor<Index>({3}, {0, 1, 1}), tensor<Index>({3}, {0, 2, 2})}, subsets);
  CHECK(scores["pairs"] == Json{{"accuracy", 66.67}, {"top5", 66.67}});
  CHECK(scores["unseen"] == Json{{"action", 50}, {"verb", 50}, {"noun", 50}});
  CHECK(scores["tail"] == Json{{"action", 50}, {"verb", 100}, {"noun", 0}});
}
