// Joins the parts of the page: each change is compiled, shown and run.

import { BackgroundCompiler } from "./background.js";
import { find, messageOf, showStatus } from "./dom.js";
import { EXAMPLES, loadExample } from "./examples.js";
import { FileTabs } from "./file-tabs.js";
import { MessageList } from "./messages.js";
import { OptionFields } from "./option-fields.js";
import { isProgram, projectOf, readFiles, recall, remember } from "./project.js";
import { RunPanel } from "./run/panel.js";
import { StageView } from "./stage-view.js";

/**
 * @import { Message } from "./messages.js"
 * @import { Project } from "./project.js"
 * @import { Outcome } from "./worker.js"
 */

/** How long typing must rest before it is compiled. */
const REST_MS = 150;

const status = find("p", "status");
const examples = find("select", "examples");
const level = find("select", "level");
const flags = find("input", "flags");
const chosen = find("input", "chosen");

let project = projectOf([{ name: "shader.nzsl", content: "" }]);
/** @type {{ compiled: Message[], ran: Message[] }} */
const messages = { compiled: [], ran: [] };
/** The timer of a change that is not yet submitted. */
let pending = 0;

const files = new FileTabs(onEdit);
const options = new OptionFields(() => compileIn(REST_MS));
const stages = new StageView(() => compileIn(0));
const list = new MessageList((place) => files.goTo(place));
const compiler = new BackgroundCompiler({ onOutcome, onFailure: fail("The compiler cannot run") });
const run = new RunPanel({
  onInput: () => remember(project),
  onMessages(ran) {
    messages.ran = ran;
    showMessages();
  },
});

examples.append(new Option("Examples", ""), ...EXAMPLES.map(({ title }) => new Option(title)));
examples.onchange = () => {
  const example = EXAMPLES.find(({ title }) => title === examples.value);
  if (example && mayReplace()) loadExample(example).then(open, fail("The example is missing"));
  else examples.value = "";
};
level.onchange = flags.oninput = () => {
  project.level = /** @type {Project["level"]} */ (Number(level.value));
  project.flags = flags.value;
  compileIn(REST_MS);
};
find("button", "open").onclick = () => chosen.click();
chosen.onchange = () => {
  take([...(chosen.files ?? [])]);
  chosen.value = "";
};
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type === "drop") take([...event.dataTransfer.files]);
};
// A change may still be waiting for its rest.
onpagehide = () => pending && remember(project);

files.show(project.files);
const recalled = recall();
if (recalled) {
  open(recalled);
} else {
  examples.value = EXAMPLES[0].title;
  loadExample(EXAMPLES[0]).then(open, fail("The example is missing"));
}

/** @param {Project} next */
function open(next) {
  project = next;
  level.value = String(project.level);
  flags.value = project.flags;
  messages.compiled = [];
  files.show(project.files);
  options.clear();
  stages.clear();
  run.clear();
  compileIn(0);
}

/**
 * A program starts a new project. Modules alone join this one.
 * @param {File[]} given
 */
function take(given) {
  if (!given.length) return;
  readFiles(given).then((read) => {
    const kept = project.files.map((file) => read.find(({ name }) => name === file.name) ?? file);
    const replaces = read.some((file) => isProgram(file) || kept.includes(file));
    if (replaces && !mayReplace()) return;
    examples.value = "";
    open(read.some(isProgram) ? projectOf(read) : { ...project, files: [...new Set([...kept, ...read])] });
  }, fail("The files cannot be read"));
}

function mayReplace() {
  return !project.isEdited || confirm("Replace what you have written?");
}

function onEdit() {
  project.isEdited = true;
  examples.value = "";
  compileIn(REST_MS);
}

/** @param {number} milliseconds */
function compileIn(milliseconds) {
  document.body.ariaBusy = "true";
  clearTimeout(pending);
  pending = window.setTimeout(() => {
    pending = 0;
    remember(project);
    compiler.submit({ project, stage: stages.stage });
  }, milliseconds);
}

/** @param {Outcome} outcome */
function onOutcome(outcome) {
  if (pending) return;
  messages.compiled = outcome.messages;
  const errors = outcome.messages.filter((message) => message.kind === "error").length;
  const verdict = errors ? `${errors} error${errors > 1 ? "s" : ""}` : `Compiled to WGSL in ${outcome.milliseconds.toFixed(0)} ms`;
  showStatus(status, verdict, errors > 0);
  files.list(outcome.listings);
  if (outcome.options) options.show(outcome.options, project.defines);
  stages.show(outcome.product, project.files[0].name);
  run.offer(outcome.wgsl, project.inputs);
  showMessages();
  document.body.ariaBusy = null;
}

function showMessages() {
  const all = [...messages.compiled, ...messages.ran];
  list.show(all);
  // Their lines are those of the text before the change.
  if (!pending) files.mark(all);
}

/** @param {string} what */
function fail(what) {
  return (/** @type {unknown} */ error) => {
    showStatus(status, `${what}: ${messageOf(error)}`, true);
    document.body.ariaBusy = null;
  };
}
