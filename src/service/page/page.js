// Keeps the page up to date. What the fabric says of itself only ever becomes text nodes.
// The address's fragment holds what the reader has chosen, so a view can be passed on.
import {FabricMap, LOAD_STEPS, readFabric} from "./map.js";

const POLL_MS = 2000, PATIENCE_MS = 20000, MOST_ROWS = 50, MOST_MATCHES = 12;
const $ = selector => document.querySelector(selector);
const choices = () => new URLSearchParams(location.hash.slice(1));
const count = number => number.toLocaleString("en");
const map = new FabricMap($("#map"), $("#tip"), node => choose({node: node?.guid}));
let fabric, edition, route = [];

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...children.filter(Boolean));
  return made;
}

function toned(made, tone) {
  made.style.setProperty("--tone", `var(--${tone})`);
  return made;
}

// Leaves alone what has not changed, so that a selection or a click survives an update.
function fill(parent, children) {
  if (children.length !== parent.children.length ||
      children.some((child, i) => !child.isEqualNode(parent.children[i])))
    parent.replaceChildren(...children);
}

function fillSection(id, rows, total, ifNone) {
  $(`#${id} small`).textContent = total > rows.length ? `${rows.length} of ${count(total)}` : total || "";
  $(`#${id}`).hidden = !rows.length && !ifNone;
  fill($(`#${id} ul`), rows.length ? rows : [element("li", "note", ifNone)]);
}

async function ask(what, query = {}) {
  const response = await fetch(`api/${what}?${new URLSearchParams(query)}`,
                               {signal: AbortSignal.timeout(PATIENCE_MS)});
  return response.json();
}

function fragmentWith(changes) {
  const all = choices();
  for (const [key, value] of Object.entries(changes))
    value ? all.set(key, value) : all.delete(key);
  return "#" + all;
}

function choose(changes) {
  location.hash = fragmentWith(changes);
}

function nodeLink(name, guid) {
  return Object.assign(element("a", "", name || guid), {href: fragmentWith({node: guid}), title: guid});
}

function cable({from, to}) {
  const end = ({description, guid, port}) => [nodeLink(description, guid), port && ` port ${port}`];
  return from && element("div", "", ...end(from), ...(to ? [" \u2194 ", ...end(to)] : []));
}

function errorsAt(end) {
  const counts = Object.entries(end.errors ?? {}).map(([key, number]) =>
    `${key.replaceAll("_", " ")} ${count(number)}${end.saturated?.includes(key) ? "+" : ""}`);
  return counts.length && element("div", "note", `at ${end.description}: ${counts.join(", ")}`);
}

function linkRow(link) {
  const tones = new Set([...link.problems, link.state]);
  tones.delete("active");
  const bits = 8 * Math.max(...[link.from, link.to].map(end => end.transmit_bytes_per_second ?? 0));
  const facts = [
    link.rate,
    tones.has("degraded") && `could be ${link.capable_rate}`,
    tones.has("flapping") && `down ${link.recent_failures} times`,
    link.load >= 0.001 && `${(link.load * 100).toFixed(1)}% busy, ${(bits / 1e9).toFixed(1)} Gb/s`];
  const pills = [...tones].map(tone => toned(element("span", "pill", tone), tone));
  return element("li", "", cable(link),
                 element("div", "note", ...pills, facts.filter(Boolean).join(" \u00b7 ")),
                 errorsAt(link.from), errorsAt(link.to));
}

function age(seconds) {
  return seconds === undefined ? "never"
       : seconds < 120 ? `${Math.round(seconds)} s ago` : `${Math.round(seconds / 60)} min ago`;
}

function showState(text, tone, banners) {
  toned($("#state"), tone).textContent = text;
  fill($("#banners"), banners.filter(Boolean).map(([text, tone]) => toned(element("p", "", text), tone)));
}

function showStatus(status) {
  const isStandby = status.state === "STANDBY", unread = status.counters.unread_agents;
  showState(status.state + (status.subnet_up ? " \u00b7 subnet up" : isStandby ? "" : " \u00b7 subnet not up"),
            status.subnet_up ? "active" : isStandby ? "drained" : "errors", [
    !status.sweep_enabled && ["Sweeping is off: no fault is repaired until \u201csweep on\u201d.", "errors"],
    status.hold && ["The hold is on: new equipment waits until it is admitted.", "degraded"],
    isStandby && ["This manager stands by. The master's page shows the fabric.", "drained"],
    unread && [`${count(unread)} nodes did not give their counters.`, "degraded"],
    ...status.troubles.slice(0, 3).map(trouble => [trouble, "errors"])]);
  const figures = {
    "Hosts": status.hosts, "Switches": status.switches, "Links": status.links,
    "Routing": status.engine, "Repairs": status.repairs, "SA queries": status.sa_queries.answered,
    "Other managers": status.other_managers.length, "Swept": age(status.last_sweep?.seconds_ago),
    "Counters read": age(status.counters.seconds_ago)};
  fill($("#figures"), Object.entries(figures).filter(([, value]) => value !== undefined).map(
    ([name, value]) => element("div", "", element("dt", "", name), element("dd", "", count(value)))));
}

function showHeld() {
  const nodes = fabric?.nodes.filter(node => !node.served) ?? [];
  const links = fabric?.links.filter(link => link.state === "held" && link.a.served && link.b.served) ?? [];
  const end = (node, port) => ({description: node.name, guid: node.guid, port});
  fillSection("held", [
    ...nodes.slice(0, MOST_ROWS).map(node => element(
      "li", "", nodeLink(node.name, node.guid), element("span", "note", node.hosts ? " switch" : " host"))),
    ...links.slice(0, MOST_ROWS).map(link => element(
      "li", "", cable({from: end(link.a, link.aPort), to: end(link.b, link.bPort)})))],
    nodes.length + links.length);
}

function eventRow(event) {
  const time = new Date(event.time * 1000), isOld = Date.now() - time > 12 * 3600e3;
  const stamp = element("time", "", time[isOld ? "toLocaleString" : "toLocaleTimeString"]("en-GB"));
  return element("li", "", stamp, event.text, cable(event));
}

async function showLists() {
  const [problems, errors, top, {events}] = await Promise.all([
    ask("problems", {count: MOST_ROWS}), ask("errors", {count: MOST_ROWS}), ask("top", {count: 5}),
    ask("events", {count: MOST_ROWS})]);
  fillSection("problems", (problems.links ?? []).map(linkRow), problems.matching,
              problems.error ?? "Every link is well.");
  fillSection("errors", (errors.links ?? []).filter(link => !link.problems.length).map(linkRow));
  fillSection("top", (top.links ?? []).filter(link => link.load >= 0.001).map(linkRow));
  fillSection("events", events.reverse().map(eventRow), 0, "Nothing has happened yet.");
}

function showLegend(mode) {
  const percent = share => `${share * 100}%`;
  const entries = mode === "load"
    ? [`under ${percent(LOAD_STEPS[0])}`, ...LOAD_STEPS.map(step => `from ${percent(step)}`)]
      .map((text, i) => [text, "load" + i])
    : [["well", "active"], ["errors rising", "errors"], ["flapping"], ["down"], ["degraded"],
       ["congested"], ["drained or resting", "drained"], ["held"]];
  fill($("#legend"), entries.map(([text, tone]) => toned(element("li", "", text), tone ?? text)));
  for (const each of ["health", "load"])
    $("#by-" + each).setAttribute("aria-pressed", each === mode);
}

async function showNode(node) {
  $("#node").hidden = !node;
  if (!node)
    return;
  $("#node-name").textContent = node.name;
  $("#node-facts").textContent =
    `${node.hosts ? "Switch" : "Host"} \u00b7 ${node.guid} \u00b7 ${node.served ? "LID " + node.lid : "held"}`;
  const {links = []} = await ask("links", {node: node.guid});
  if (choices().get("node") === node.guid)
    fill($("#node ul"), links.map(linkRow));
}

async function showPath(from, to) {
  const {links = [], error} = from && to ? await ask("path", {from, to}) : {};
  const find = end => fabric?.byGuid.get(end.guid)?.links.find(link =>
    (link.a?.guid === end.guid && link.aPort === end.port) || (link.b?.guid === end.guid && link.bPort === end.port));
  route = links.map(link => find(link.from)).filter(Boolean);
  $("#path small").textContent = links.length ? `${links.length} links` : "";
  fill($("#path ul"), error ? [element("li", "note", error)] : links.map(linkRow));
}

const chosenNode = () => fabric?.byGuid.get(choices().get("node"));

async function showChoices() {
  const chosen = choices(), mode = chosen.get("by") === "load" ? "load" : "health";
  showLegend(mode);
  showHeld();
  map.show(fabric, mode);
  await Promise.all([showNode(chosenNode()), showPath(chosen.get("from"), chosen.get("to"))]);
  map.mark(chosenNode(), route);
}

// The status is small, and says whether the rest is worth fetching. Marks also fade with time.
async function update() {
  const status = await ask("status");
  showStatus(status);
  const latest = [status.state, status.events, status.counters.sweeps, status.links, status.held_links,
                  status.resting_links, status.drained_links, Math.floor(status.uptime_seconds / 60)].join();
  if (latest === edition)
    return;
  const [rows] = await Promise.all([ask("map"), showLists()]);
  fabric = rows.error ? undefined : readFabric(rows, fabric);
  await showChoices();
  if (!edition && chosenNode())
    map.visit(chosenNode());
  edition = latest;
}

async function keepUpdating() {
  try {
    if (!document.hidden || !edition)
      await update();
  } catch (error) {
    showState("no answer", "errors",
              [[`The manager does not answer, so what is shown may be old (${error.message}).`, "errors"]]);
  }
  setTimeout(keepUpdating, POLL_MS);
}

function findNodes(text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const fits = node => words.every(word => node.name.toLowerCase().includes(word) ||
                                           (word.length > 5 && node.guid.includes(word)));
  const all = words.length && fabric ? fabric.nodes : [];
  const named = all.filter(fits).sort((a, b) => (a.name > b.name) - (a.name < b.name));
  return [...new Set([...all.filter(node => String(node.lid) === text.trim()), ...named])];
}

function showMatches() {
  const text = $("#search").value, found = findNodes(text), more = found.length - MOST_MATCHES;
  const note = more > 0 ? `and ${count(more)} more` : text.trim() && !found.length && "Nothing matches.";
  fill($("#matches"), [
    ...found.slice(0, MOST_MATCHES).map(node => element(
      "li", "", nodeLink(node.name, node.guid), element("span", "note", node.lid && ` LID ${node.lid}`))),
    ...(note ? [element("li", "note", note)] : [])]);
}

function takeEnd(end) {
  const node = chosenNode(), isUnique = fabric.nodes.filter(other => other.name === node.name).length === 1;
  $("#" + end).value = isUnique && node.name ? node.name : node.guid;
  $("#path form").requestSubmit();
}

function readFragment() {
  for (const end of ["from", "to"])
    $("#" + end).value = choices().get(end) ?? "";
}

onhashchange = event => {
  const old = new URLSearchParams(new URL(event.oldURL).hash.slice(1)), chosen = choices();
  const changed = key => chosen.get(key) !== old.get(key);
  readFragment();
  showLists();
  showChoices();
  if (chosen.get("from") && chosen.get("to") && (changed("from") || changed("to")))
    map.fit();
  else if (chosenNode() && changed("node"))
    map.visit(chosenNode());
};
$("#search").oninput = showMatches;
$("#matches").onclick = () => setTimeout(() => {
  $("#search").value = "";
  showMatches();
});
$("#search").onkeydown = event => event.key === "Enter" && $("#matches a") ? $("#matches a").click() : true;
$("#path form").onsubmit = event => {
  event.preventDefault();
  choose({from: $("#from").value.trim(), to: $("#to").value.trim()});
};
$("#by-health").onclick = () => choose({by: null});
$("#by-load").onclick = () => choose({by: "load"});
$("#zoom-in").onclick = () => map.zoom(1.6);
$("#zoom-out").onclick = () => map.zoom(1 / 1.6);
$("#zoom-fit").onclick = () => map.fit();
$("#node-close").onclick = () => choose({node: null});
$("#node-from").onclick = () => takeEnd("from");
$("#node-to").onclick = () => takeEnd("to");
readFragment();
keepUpdating();
