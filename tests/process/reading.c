/* Tests of `memshim report` and `memshim diff`, on good and bad input files. */
#include "tests/process/shell.h"

#include <stdio.h>

#define FORMATS "\"$TEST_SOURCE/tests/formats\""

static void enter(void) {
    shell_enter();
    EXPECT_STATUS("cp " FORMATS "/report-v1.json a.json", 0);
}

TestSuite(reading, .init = enter, .fini = shell_leave);

Test(reading, a_report_of_each_format_opens_whole) {
    static const char *const parts[] = {
        "SIMULATED", "optimizer state", "train.py:",        "What offload cost",
        "ZeRO 3",    "layers 0 to",     "Traffic by limit", "Use a smaller batch"};
    EXPECT_STATUS("memshim report a.json", 0);
    for (size_t i = 0; i < COUNT(parts); i++) {
        EXPECT_OUTPUT(parts[i]);
    }
    EXPECT_STATUS("memshim report " FORMATS "/report-v1-minimal.json", 0);
    EXPECT_OUTPUT("peak allocated");
    EXPECT_OUTPUT("went to the host");
}

Test(reading, marks_line_ends_order_and_unknown_keys_change_nothing) {
    json_t *report = json_load_file("a.json", 0, NULL);
    json_object_set_new(report, "added_later", json_pack("{s:[i,n]}", "x", 1));
    json_object_set_new(json_object_get(report, "roles"), "added_later", json_true());
    cr_assert_eq(json_dump_file(report, "sorted", JSON_INDENT(4) | JSON_SORT_KEYS), 0);
    json_decref(report);
    EXPECT_STATUS(
        "memshim report a.json >clean && { printf '\\357\\273\\277'; sed 's/$/\\r/' sorted; } "
        ">a.json && memshim report a.json | cmp - clean",
        0);
}

Test(reading, a_bad_file_is_named_with_its_cause) {
    static const char *const cases[][2] = {
        {"head -c 900 a.json >b.json; memshim report b.json",
         "b.json is not whole JSON, and seems cut off"},
        {"echo '{\"a\": 1,}' >b.json; memshim report b.json", "b.json is not whole JSON: line 1"},
        {": >b.json; memshim report a.json b.json", "b.json is not a report: it is empty"},
        {"echo '[1]' >b.json; memshim diff a.json b.json",
         "b.json is not a report: it holds a JSON array"},
        {"echo '{\"n_layer\": 2}' >b.json; memshim report b.json",
         "b.json is not a report: it lacks"},
        {"memshim plan --params 1B --json >b.json; memshim report b.json",
         "b.json is not a report: it lacks"},
        {"memshim report " FORMATS "/trace-v1.json", "open it in Perfetto"},
        {"sed 's/_version\": 1,/_version\": 2,/' a.json >b.json; memshim report b.json",
         "b.json is in format 2, from a newer memshim"},
        {"truncate -s 8G big.json; memshim report big.json", "big.json: it is over 16 MiB"},
        {"printf '\\377\\376{\\0' >b.json; memshim report b.json", "b.json is in UTF-16"},
        {"memshim report $M", "memshim is not a report: it is not a JSON object"},
        {"memshim report .", "cannot read .: Is a directory"},
        {"memshim report missing.json", "cannot read missing.json: No such file"},
        {"memshim report", "report needs a file"},
        {"memshim report a.json --html", "--html needs a value"},
        {"memshim report a.json --pdf x", "--pdf is not a flag"},
        {"memshim diff a.json", "diff needs two reports"},
        {"memshim report --html a.json " FORMATS "/report-v1.json", "--html will not replace it"},
    };
    expect_usage_errors(cases, COUNT(cases));
    EXPECT_STATUS("cmp a.json " FORMATS "/report-v1.json", 0);
    EXPECT_STATUS("memshim report a.json --html /dev/full", 1);
    EXPECT_OUTPUT("cannot write /dev/full");
}

Test(reading, several_files_merge_by_rank) {
    EXPECT_STATUS(
        "for rank in 10 2; do RANK=$rank sim --log quiet --report r%r.json -- $B/tests/job; done; "
        "memshim report r10.json r2.json | head -4 | cut -c1-16 | tr -s ' \\n' ' '",
        0);
    cr_assert_str_eq(output, "rank peak 2 16.0 MiB 10 16.0 MiB all 32.0 MiB ");
}

Test(reading, the_rank_with_the_least_time_in_collectives_is_waited_for) {
    EXPECT_STATUS(
        "rank() { sed 's/\"rank\": *0/\"rank\": '$1'/; s/\"steps\": *{/\"collectives\": "
        "{\"seconds_per_step\": '$2', "
        "\"bytes_per_step\": 1048576}, \"steps\": {\"steady_seconds\": 2}, \"old_steps\": "
        "{/' " FORMATS "/report-v1.json >r$1.json; }; "
        "rank 0 0.9; rank 1 0.4; rank 2 0.85; memshim report r0.json r2.json | grep -c 'wait for'; "
        "memshim report r?.json | tr -s ' \n' ' ' | grep -o 'formula.*each step'",
        0);
    EXPECT_OUTPUT("0\nformula 0 2.00 s - 900.0 ms 1.0 MiB - 1 ");
    EXPECT_OUTPUT("wait for rank 1: their collectives last up to 500.0 ms longer");
}

Test(reading, diff_shows_what_changed) {
    EXPECT_STATUS("sim -- $B/tests/job; sim --policy lru --device-limit 20MiB --report b.json -- "
                  "$B/tests/job; "
                  "memshim diff r.json b.json | tr -s ' '",
                  0);
    EXPECT_OUTPUT("policy predict lru");
    EXPECT_OUTPUT("peak on the device 8.0 MiB 16.0 MiB +8.0 MiB");
    EXPECT_OUTPUT("peak allocated 16.0 MiB 16.0 MiB\n");
    EXPECT_OUTPUT("Advice for A only: Use more of the card");
}

Test(reading, a_crowded_report_stays_small_and_its_names_stay_text) {
    EXPECT_STATUS("sim -- $B/tests/steered && test $(wc -c <r.json) -lt 1000000", 0);
    const json_t *names = report_field("r.json", NULL, "named_buffers");
    const char *first = json_string_value(json_object_get(json_array_get(names, 0), "name"));
    cr_assert_eq(json_array_size(names), 256);
    cr_assert_not_null(strstr(first, "0\x1b[2J\xef\xbf\xbd\xc2\x9b\"\\</script>\xc3\xa9\n"));
    cr_assert_eq(json_array_size(report_field("r.json", "call_sites", "by_moved")), 15);
    cr_assert_eq(json_integer_value(report_field("r.json", "roles", "parameter_bytes")),
                 3000 * 8192);
    EXPECT_STATUS("f=$(printf 'r\\033\\377.json'); mv r.json $f; memshim report $f", 0);
    EXPECT_OUTPUT("r??.json");
    EXPECT_OUTPUT("0?[2J\xef\xbf\xbd??\"\\</script>\xc3\xa9?");
    cr_assert_null(strpbrk(output, "\x1b\x01\x9b"));
}
