// Builds the report's HTML page from the array of JSON reports that html.c embeds, using the
// helpers in charts.js. Most functions here return one section of the page, and `show` assembles
// them. A field that is missing or has the wrong type is treated as unknown, and a section with no
// data is omitted.

const WIDE = 1120;
const HALF = 540;
const ROLES = [
  ["parameter", "parameters", "#2f6db5"],
  ["optimizer", "optimizer state", "#7b5cc4"],
  ["gradient", "gradients", "#d1495b"],
  ["other", "other buffers", "#8c6d46"],
  ["unmanaged", "unmanaged", "#59636f"],
  ["activation", "activations", "#2a9d8f"],
  ["temporary", "temporaries", "#e9a23b"],
  ["unclassified", "unclassified", "#6c9bc9"],
  ["idle_cache", "idle cache", "#8b95a34d"],
].map(([key, name, colour]) => ({ key, name, colour }));

const list = (value) => (Array.isArray(value) ? value.filter((item) => item !== null) : []);
const text = (value) => (typeof value === "string" ? value : "");
const amount = (value) => (known(value) ? value : 0);
const paragraph = (words, kind = "") => (words ? element("p", { class: kind }, words) : null);

// Renders a dotted name such as model.layers.*.mlp so that it wraps only after a dot.
const dotted = (name) => element("code", { class: "dotted" },
  text(name).split(/(?<=\.)/).flatMap((part) => [part, element("wbr", {})]));

function section(id, title, kind, ...children) {
  const content = children.flat().filter(Boolean);
  return content.length === 0
    ? null
    : element("section", { id, class: kind }, title ? element("h2", {}, title) : null, content);
}

function table(heads, rows) {
  const row = (tag) => (cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  return rows.length === 0 ? null : element("table", {}, row("th")(heads), rows.map(row("td")));
}

function column(report, name) {
  const at = list(report.timeline?.columns).indexOf(name);
  return list(report.timeline?.samples).map((sample) => amount(sample[at]));
}

const increments = (values) => values.map((value, i) => Math.max(value - (values[i - 1] ?? 0), 0));

function overTime(report, label, series, options) {
  const launches = column(report, "launch");
  const stepEnds = list(report.timeline?.step_ends).map((row) => list(row).map(amount));
  return areaChart({ label, launches, stepEnds, series, format: size, width: HALF, ...options });
}

function figures(report) {
  const { stats, steps, offload_cost: cost } = report;
  const byOptimizer = known(steps?.optimizer_steps) && steps.optimizer_steps === steps.count;
  const shown = [
    [seconds(steps?.steady_seconds), "a steady step"],
    [percent(steps?.steady_speed), "of a large card's speed"],
    [percent(steps?.run_speed), "over the whole run"],
    [count(steps?.count), byOptimizer ? "optimizer steps" : "steps"],
    [seconds(steps?.warm_up_seconds), "of warm-up"],
    [size(stats.peak_allocated_bytes), "peak allocated"],
    [size(stats.peak_tensor_bytes), "in tensors"],
    [size(stats.peak_device_bytes), "on the device"],
    [size(stats.peak_host_bytes), "on the host"],
    [size(cost?.traffic_bytes_per_step), "over PCIe per step"],
  ].filter(([value]) => value !== "\u2013");
  const cells = shown.map(([value, name]) => element("div", {}, element("b", {}, value), name));
  const verdict = text(cost?.explanation);
  return section("figures", "", "wide", element("div", { class: "figures" }, cells),
    paragraph(verdict && `In short, ${verdict}.`, "soft"),
    paragraph(text(steps?.speed_note), "soft"), paragraph(text(steps?.note), "soft"));
}

function siteName(site) {
  const line = (at) => `${text(at.file).split("/").at(-1)}:${amount(at.line)}`;
  const frames = list(site.stack).map(
    (frame) => text(frame.symbol) || `${text(frame.library)}+0x${amount(frame.offset).toString(16)}`,
  );
  const { python, caller } = site;
  const from = python && caller && line(caller) !== line(python) ? `, from ${line(caller)}` : "";
  const name = python ? `${line(python)} in ${text(python.function)}${from}` : frames[0];
  const lines = [text(python?.file), ...frames].filter(Boolean);
  return element("details", {},
    element("summary", {}, name ?? "elsewhere", site.in_backward ? " (backward)" : ""),
    lines.map((each) => element("code", {}, each)));
}

function sites(all, field, head) {
  const rows = list(all).map((site) => [siteName(site), text(site.role), size(site[field])]);
  return table(["site", "role", head], rows);
}

function shortage({ out_of_memory: failure }) {
  const title = failure?.survived ? "Out of memory, after which the job went on" : "Out of memory";
  return section("shortage", title, "wide", paragraph(text(failure?.explanation), "high"),
    sites(failure?.holders, "held_bytes", "held then"));
}

function warnings(report) {
  return section("warnings", "Warnings", "wide",
    ...list(report.warnings).map((warning) => paragraph(text(warning?.text), "high")));
}

function roleChart(report) {
  const series = ROLES.map((role) => ({ ...role, values: column(report, role.key) }));
  const limit = report.config.planning_limit_bytes;
  return section("by-role", "Memory over time, by role", "wide",
    overTime(report, "Memory by role", series, { limit, width: WIDE }));
}

function roleTable({ roles }) {
  const rows = ROLES.map(({ key, name, colour }) => [
    [swatch(colour), name],
    ...[roles, roles?.at_peak, roles?.moved].map((part) => part?.[`${key}_bytes`]),
  ]);
  const shown = rows.filter((row) => row.slice(1).some((bytes) => bytes > 0));
  return section("roles", "What filled the GPU", "",
    table(["role", "in a step", "at the peak", "moved"],
      shown.map(([name, ...bytes]) => [name, ...bytes.map(size)])),
    paragraph(text(roles?.note), "soft"));
}

function modules(report) {
  const fields = ["parameter_bytes", "gradient_bytes", "optimizer_bytes", "activation_bytes"];
  const rows = list(report.modules).slice(0, 12).map((one) =>
    [dotted(one.name), ...fields.map((field) => size(one[field]))]);
  return section("modules", "Memory by module", "",
    table(["module", "parameters", "gradients", "optimizer", "activations"], rows),
    paragraph(text(report.modules_note), "soft"));
}

function phases(report) {
  const rows = list(report.phases).map((one) => [
    dotted(one.name), count(one.count), seconds(one.seconds), size(one.peak_bytes), size(one.traffic_bytes),
  ]);
  return section("phases", "Phases", "", table(["phase", "entered", "time", "peak", "over PCIe"], rows),
    paragraph(text(report.phases_note), "soft"));
}

// This section is omitted for a single model, because it would repeat the table of roles.
function models(report) {
  const fields = ["parameter_bytes", "trained_bytes", "optimizer_bytes", "activation_bytes"];
  const rows = list(report.models).map((one) => [dotted(one.name), ...fields.map((field) => size(one[field]))]);
  return section("models", "Memory by model", "",
    rows.length > 1 && table(["model", "parameters", "trained", "optimizer", "activations"], rows));
}

function tiers(report) {
  const { least_host_bytes: least, peak_host_bytes: pinned } = report.stats;
  const live = column(report, "host");
  const spare = column(report, "pinned").map((bytes, i) => Math.max(bytes - live[i], 0));
  const series = [
    { name: "device", colour: "#2f6db5", values: column(report, "device") },
    { name: "host", colour: "#e9a23b", values: live },
    { name: "also pinned", colour: "#e9a23b66", values: spare },
  ];
  return section("by-tier", "Memory over time, on the device and the host", "",
    overTime(report, "Memory by tier", series, { limit: report.config.device_limit_bytes }),
    known(least) && pinned > 0 && paragraph(`The job needs at least ${size(least)} of host RAM, ` +
      `and pinned ${size(pinned - least)} more for speed.`, "soft"));
}

function transfers(report) {
  const { stats } = report;
  const series = [
    { name: "to the host", colour: "#e9a23b", values: increments(column(report, "to_host")) },
    { name: "to the device", colour: "#2f6db5", values: increments(column(report, "to_device")) },
  ];
  return section("transfers", "Transfers", "", overTime(report, "Transfers", series),
    stats.peak_host_bytes > 0 && paragraph(
      `${size(stats.bytes_to_host)} went to the host and ${size(stats.bytes_to_device)} came back. ` +
      `${size(stats.bytes_not_copied)} more held only freed or new tensors, and needed no copy.`,
      "soft"));
}

function stalls(report) {
  const cost = report.offload_cost;
  const values = increments(column(report, "stalled_ns")).map((ns) => ns / 1e9);
  const series = [{ name: "waiting for tensors", colour: "#d1495b", values }];
  const blockers = list(report.overlap?.blocked_by).slice(0, 5);
  return section("stalls", "Stalls", "", overTime(report, "Stalls", series, { format: seconds }),
    cost && paragraph("Including warm-up, the GPU stalled for " +
      `${seconds(cost.stalled_seconds)} of ` +
      `${seconds(cost.span_seconds)}. Copies over PCIe ran at ${size(cost.link_bytes_per_second)}/s.`, "soft"),
    table(["kernel that blocked moves", "launches"],
      blockers.map((one) => [element("code", {}, text(one.name)), count(one.launches)])));
}

function advice({ recommendations }) {
  const items = list(recommendations).map((one) => {
    const savings = [
      known(one.saved_bytes) && `${size(one.saved_bytes)} of memory`,
      known(one.saved_traffic_bytes) && `${size(one.saved_traffic_bytes)} of traffic per step`,
      known(one.saved_seconds) && `${seconds(one.saved_seconds)} per step`,
    ].filter(Boolean);
    const priority = ["high", "medium"].includes(one.priority) ? one.priority : "low";
    return element("div", { class: "advice" },
      element("h3", {}, text(one.title), element("span", { class: `priority ${priority}` }, priority)),
      paragraph(`${text(one.evidence)} ${savings.length > 0 ? `Saves ${savings.join(", ")}.` : ""}`),
      element("code", {}, text(one.change)));
  });
  const isEmpty = Array.isArray(recommendations) && items.length === 0;
  return section("advice", "Advice", "wide", items, isEmpty && paragraph("There is nothing to advise."));
}

// Draws the model state on each GPU at each ZeRO stage. `whole` has the unsharded size of each
// role. The report gives only savings, so `zero` derives those sizes from the fact that ZeRO stage
// 3 on N GPUs saves (N - 1) / N of each role.
function zeroBars(world, whole) {
  const stages = list(world.stages);
  const series = ROLES.slice(0, 3).map((role) => ({
    ...role,
    values: stages.map((s) => Math.max(whole[role.key] - amount(s[`${role.key}_memory_saved`]), 0)),
  }));
  const names = stages.map((_, stage) => `stage ${stage}`);
  const fields = ["total_memory_saved", "communication_overhead", "traffic_bytes"];
  return [
    ...barChart({ label: "ZeRO stages", names, series, width: HALF }),
    table(["", "saved", "buffers", "traffic per step"],
      stages.map((stage, i) => [names[i], ...fields.map((field) => size(stage[field]))])),
  ].filter(Boolean);
}

function zero({ zero: own, roles }) {
  if (roles?.kind === "inference") return null;
  const worlds = [own, ...list(own?.other_world_sizes)].sort((a, b) => a.world_size - b.world_size);
  const many = worlds.at(-1);
  if (!known(own?.observed_stage) || !(many.world_size > 1)) return null;
  const wholeOf = (key) =>
    (amount(many.stages?.[3]?.[`${key}_memory_saved`]) * many.world_size) / (many.world_size - 1);
  const whole = Object.fromEntries(ROLES.map(({ key }) => [key, wholeOf(key)]));
  const choice = element("select", { "aria-label": "World size" },
    worlds.map((w) => element("option", {}, `${count(w.world_size)}${w === own ? " (this run)" : ""}`)));
  choice.selectedIndex = own.world_size > 1 ? worlds.indexOf(own) : Math.min(2, worlds.length - 1);
  const bars = element("div", {});
  const draw = () => bars.replaceChildren(...zeroBars(worlds[choice.selectedIndex], whole));
  choice.addEventListener("change", draw);
  draw();
  const fit = !known(own.fewest_fitting_gpus)
    ? "No ZeRO stage makes the job fit without offload at this batch size."
    : `The fewest GPUs on which the job fits without offload: ${count(own.fewest_fitting_gpus)}, ` +
      `at ZeRO stage ${count(own.stage_on_fewest_gpus)}.`;
  return section("zero", "ZeRO: model state on each GPU", "", element("p", {}, "GPUs: ", choice), bars,
    own.observed_stage > 0 &&
      paragraph(`This run is already sharded, at ZeRO stage ${own.observed_stage}.`),
    paragraph(fit, "soft"));
}

function plans(report) {
  const checkpoints = list(report.checkpoint_layers).map(count).join(", ");
  const limits = list(report.what_if).map((row) =>
    [row.device_limit_bytes, row.least_bytes_per_step, row.expected_bytes_per_step].map(size));
  const parts = list(report.partitions).map((part) =>
    [`GPU ${count(part.device)}`, `${count(part.first_layer)} to ${count(part.last_layer)}`, size(part.bytes)]);
  return section("plans", "What if", "",
    table(["the device limit were", "moved per step, at least", "expected"], limits),
    table(["the layers were split", "layers", "memory"], parts),
    paragraph(checkpoints && `The best layers to checkpoint at: ${checkpoints}.`, "soft"));
}

function managers({ cache, compute, optimizations }) {
  const actions = list(optimizations?.latest).map((one) => [
    `for ${text(one.trigger)}, at launch ${count(one.launch)}`,
    size(one.released_device_bytes),
    size(one.released_host_bytes),
  ]);
  return section("managers", "Cache and compute manager", "",
    cache && paragraph(`Hit rate ${percent(cache.hit_rate)}, reuse ${percent(cache.reuse_rate)}. At ` +
      `the end: usage ${percent(cache.usage)}, fragmentation ${percent(cache.fragmentation)}, ` +
      `${count(cache.live_allocations)} allocations.`),
    compute?.steps > 0 && paragraph(`Over ${count(compute.steps)} steps, memory use was ` +
      `${percent(compute.mean_memory_use)} and performance ${percent(compute.mean_performance)}. From a ` +
      `batch of ${count(compute.starting_batch_size)}, the manager has come to ` +
      `${count(compute.batch_size)} in ${text(compute.precision)}.`),
    table(["the optimiser released", "device", "host"], actions));
}

function names({ named_buffers: buffers }) {
  const rows = list(buffers).map((one) =>
    [text(one.name), text(one.role), size(one.bytes), size(one.moved_bytes)]);
  return section("names", "Named buffers", "", table(["name", "role", "size", "moved"], rows));
}

function ranks(reports, current) {
  const rows = reports.map((report) => {
    const button = element("button", report === current ? { disabled: "" } : {},
      `rank ${count(report.config.rank)}`);
    button.addEventListener("click", () => show(reports, report));
    const { stats, roles } = report;
    const bytes = [stats.peak_allocated_bytes, stats.peak_device_bytes, stats.peak_host_bytes,
      roles?.parameter_bytes, roles?.gradient_bytes, roles?.optimizer_bytes, stats.bytes_to_host];
    const name = ` ${text(report.file)}${report.finished === false ? " (unfinished)" : ""}` +
      (report.simulated === true ? " (simulated)" : "");
    return [[button, name], ...bytes.map(size)];
  });
  const heads = ["", "peak", "on device", "on host", "parameters", "gradients", "optimizer", "moved out"];
  return section("ranks", "Ranks", "wide", reports.length > 1 && table(heads, rows));
}

function rankSpeeds(reports) {
  const rows = reports.map(({ config, steps, collectives }) => [
    `rank ${count(config.rank)}`, seconds(steps?.steady_seconds), percent(steps?.steady_speed),
    seconds(collectives?.seconds_per_step), size(collectives?.bytes_per_step),
    size(collectives?.formula_bytes_per_step),
  ]);
  const heads = ["", "steady step", "speed", "in collectives", "bytes per step", "ZeRO's formula"];
  return section("rank-speeds", "Speed by rank", "wide", reports.length > 1 && table(heads, rows),
    reports.map((report) => paragraph(text(report.waited_for))));
}

function show(reports, report) {
  const { config, call_sites: callSites } = report;
  const sections = [
    ranks(reports, report), rankSpeeds(reports), figures(report), warnings(report), shortage(report),
    roleChart(report), advice(report), roleTable(report), phases(report), models(report), modules(report),
    tiers(report), transfers(report), stalls(report),
    section("sites-peak", "Call sites at the peak", "", sites(callSites?.by_peak, "peak_bytes", "held")),
    section("sites-moved", "Call sites by bytes moved", "", sites(callSites?.by_moved, "moved_bytes", "moved")),
    zero(report), plans(report), managers(report), names(report),
  ];
  const reason = text(config.observe_reason);
  document.querySelector("main").replaceChildren(element("div", {},
    element("h1", {}, "memshim report"),
    paragraph(`${text(report.file)} \u00b7 rank ${count(config.rank)} \u00b7 ${text(config.card)} \u00b7 ` +
      `mode ${text(config.mode)} \u00b7 policy ${text(config.policy)}`, "soft"),
    paragraph(report.simulated === true &&
      "Simulated: this job ran on simgpu. Its times are modelled, not measured.", "notice"),
    paragraph(report.finished === false &&
      "Unfinished: the job was killed or is still running. This report covers only its start.",
      "notice"),
    paragraph(reason && `memshim only observed this job, since ${reason}.`, "notice"),
    element("div", { class: "grid" }, sections)));
}

const reports = JSON.parse(document.getElementById("reports").textContent);
const peakOf = (report) => report.stats.peak_allocated_bytes;
show(reports, reports.reduce((a, b) => (peakOf(b) > peakOf(a) ? b : a)));
