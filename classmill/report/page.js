"use strict";

const MOST_LISTED = 200;

// Mined text enters the page only through here, as text.
function element(tag, content, className) {
  const node = document.createElement(tag);
  node.append(...[content].flat());
  if (className) node.className = className;
  return node;
}

async function unpack() {
  const packed = atob(document.getElementById("data").textContent);
  const bytes = Uint8Array.from(packed, (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

function sideBySide(panes) {
  const columns = Object.entries(panes).map(([title, code]) =>
    element("div", [element("h4", title), element("pre", code ?? "")]),
  );
  return element("div", columns, "pair");
}

// A list that can be searched, beside the item that is chosen. It is one tab stop.
function browse(root, items, view) {
  const [input, status, list, article] = ["input", "p", "ul", "article"].map((tag) => root.querySelector(tag));
  const texts = items.map((item) => view.searched(item).join("\n").toLowerCase());

  function entry(item) {
    const [title, detail] = view.listed(item);
    const button = element("button", [title, element("small", detail)]);
    button.tabIndex = -1;
    button.onclick = () => {
      const last = list.querySelector("[aria-current]");
      last?.removeAttribute("aria-current");
      last?.setAttribute("tabindex", "-1");
      button.setAttribute("aria-current", "true");
      button.tabIndex = 0;
      article.replaceChildren(...view.shown(item));
    };
    return element("li", button);
  }

  list.onkeydown = (event) => {
    const own = event.target.closest("li");
    const next = {
      ArrowDown: own?.nextSibling,
      ArrowUp: own?.previousSibling,
      Home: list.firstChild,
      End: list.lastChild,
    };
    if (!(event.key in next)) return;
    event.preventDefault();
    next[event.key]?.firstChild.click();
    next[event.key]?.firstChild.focus();
  };

  function show(found) {
    const more = found.length > MOST_LISTED ? `; the first ${MOST_LISTED} are listed` : "";
    status.textContent = `${found.length.toLocaleString("en")} of ${view.all}${more}`;
    list.replaceChildren(...found.slice(0, MOST_LISTED).map(entry));
    article.replaceChildren();
    list.querySelector("button")?.click();
  }

  input.value = "";
  input.oninput = () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    const has = (text) => words.every((word) => text.includes(word));
    const byName = (item) => has(view.listed(item)[0].toLowerCase());
    show(items.filter((_, number) => has(texts[number])).sort((a, b) => byName(b) - byName(a)));
  };
  input.oninput();
  return show;
}

function folded(title, text, isOpen = false) {
  const node = element("details", [element("summary", title), element("pre", text)]);
  node.open = isOpen;
  return node;
}

// What became of an answer, and why.
function verdict(data, one) {
  if (one.passed !== false) {
    return [element("p", one.passed ? "It passes every test." : "There are no tests to judge it.", "note")];
  }
  const counted = one.test ? `${one.tests_failed} of ${one.tests} tests fail. ` : "";
  const cause = one.test && one.failure_kind === "logic" ? "This one has the commonest error:" : one.message;
  const cut = one.truncated ? "It was cut off at the token limit. " : "";
  const name = one.test?.includes("::") ? one.test : `${one.test_class}.${one.test}`;
  const [traceback, source] = [data.texts[one.traceback], data.texts[one.test_source]];
  return [
    element("p", `A failure of ${one.failure_kind}. ${cut}${counted}${cause}`, "note"),
    one.test ? element("pre", [name, traceback, one.test_message].filter(Boolean).join("\n"), "message") : "",
    source ? folded("The test's source", source, true) : "",
  ];
}

function proofOf(proof) {
  const percent = (share) => `${Math.round(100 * share)}%`;
  const facts = [
    [proof.reference_passes, (holds) => `Its reference ${holds ? "passes" : "fails"}.`],
    [proof.skeleton_fails, (holds) => `Its empty skeleton ${holds ? "fails" : "passes"}.`],
    [proof.test_count, (count) => `Tests: ${count}.`],
    [proof.branch_coverage, (share) => `They take ${percent(share)} of its branches.`],
    [proof.mutation_score, (share) => `They catch ${percent(share)} of ${proof.mutants} mutants.`],
    [proof.hidden_requirements, (all) => `Hidden requirements: ${all.join(", ") || "none"}.`],
  ];
  const known = facts.filter(([value]) => value !== null).map(([value, said]) => said(value));
  return known.join(" ") || "It came with no proof.";
}

function problemPage(data, problem) {
  const reference = data.texts[problem.solution_code];
  const outcome = (one) => ({ true: "passes", false: "fails", null: "not tested" })[one.passed];
  const choices = problem.answers.map((one) => new Option(`${data.labels[one.run]}, sample ${one.sample}: ${outcome(one)}`));
  const [menu, judged, panes] = [element("select", choices), element("div", []), element("div", [], "pair")];
  menu.ariaLabel = "Answer";
  menu.onchange = () => {
    const answer = problem.answers[menu.selectedIndex];
    judged.replaceChildren(...(answer ? verdict(data, answer) : []));
    const shown = { Answer: answer ? data.texts[answer.code] : "No model has answered it yet.", Reference: reference };
    panes.replaceChildren(...sideBySide(shown).children);
  };
  menu.onchange();
  const link = element("a", problem.task_id);
  link.href = `#problem=${encodeURIComponent(`${problem.benchmark}/${problem.task_id}`)}`;
  const facts = [
    `${problem.benchmark}, edition ${problem.edition}`,
    problem.source,
    problem.new_after && `New after ${problem.new_after}`,
    problem.retired && `Retired: ${problem.retired}`,
  ];
  return [
    element("h4", link),
    element("p", `${facts.filter(Boolean).join(". ")}.`, "note"),
    element("p", `Proof: ${proofOf(problem.proof)}`, "note"),
    folded("The prompt that a model gets by default", data.texts[problem.prompt]),
    folded("The tests that decide it", problem.tests.join("\n")),
    choices.length ? menu : "",
    judged,
    panes,
  ];
}

function showProblems(root, data) {
  const leftOut = data.problems_left_out ? " that fit in this page" : "";
  const show = browse(root, data.problems, {
    all: `${data.problems.length.toLocaleString("en")} problems${leftOut}`,
    searched: (one) => [one.task_id, `${one.benchmark}@${one.edition}`, one.source],
    listed: (one) => {
      const passes = one.answers.length ? `, ${one.answers.filter((answer) => answer.passed).length} of ${one.answers.length} pass` : "";
      return [one.task_id, `${one.benchmark}@${one.edition}${passes}${one.retired ? ", retired" : ""}`];
    },
    shown: (one) => problemPage(data, one),
  });
  window.onhashchange = () => {
    const wanted = new URLSearchParams(location.hash.slice(1)).get("problem");
    const found = data.problems.find((one) => `${one.benchmark}/${one.task_id}` === wanted);
    if (!found) return;
    root.querySelector("input").value = found.task_id;
    show([found]);
    root.scrollIntoView();
  };
  window.onhashchange();
}

function showSample(root, classes) {
  browse(root, classes, {
    all: `${classes.length.toLocaleString("en")} classes of up to 400 lines`,
    searched: (one) => [one.class_name, one.repository_name, one.human_written_code],
    listed: (one) => [one.class_name, one.repository_name],
    shown: (one) => [
      element("h4", one.class_name),
      element("p", `${one.repository_name}, ${one.file_path}. Tier ${one.doc_tier}, ${one.CountLine} lines. Id ${one.class_id}`, "note"),
      sideBySide({ Skeleton: one.class_skeleton, Source: one.human_written_code }),
    ],
  });
}

function showAnswers(data, wanted) {
  const answers = data.answers.filter((one) => Object.entries(wanted).every(([key, value]) => one[key] === value));
  const dialog = document.querySelector("dialog");
  const band = ["coupling", "complexity"].filter((key) => key in wanted).map((key) => `${key} ${wanted[key]}`);
  dialog.querySelector("h3").textContent = `Failures of ${wanted.failure_kind}: ${data.labels[wanted.run] ?? band}`;
  const leftOut = data.answers_left_out ? " that fit in this page" : "";
  browse(dialog.querySelector(".browser"), answers, {
    all: `${answers.length.toLocaleString("en")} answers${leftOut}`,
    searched: (one) => [one.task_id, data.labels[one.run], one.message, one.test, one.test_message],
    listed: (one) => [`${one.task_id}, sample ${one.sample}`, data.labels[one.run]],
    shown: (one) => [
      element("h4", `${one.task_id}, sample ${one.sample}: ${data.labels[one.run]}`),
      ...verdict(data, { ...one, passed: false }),
      sideBySide({ Answer: data.texts[one.code], Reference: data.texts[one.solution_code] }),
    ],
  });
  dialog.showModal();
}

function save(data, figure, kind) {
  const name = figure.dataset.name;
  // Without the mark, a spreadsheet may not read the CSV as UTF-8.
  const text = kind === "csv" ? `\ufeff${data.csv[name]}` : new XMLSerializer().serializeToString(figure.querySelector("svg"));
  const link = element("a", "");
  link.href = URL.createObjectURL(new Blob([text], { type: kind === "csv" ? "text/csv" : "image/svg+xml" }));
  link.download = `${name}.${kind}`;
  link.click();
}

const loading = unpack();
loading.then((data) => {
  const sample = document.getElementById("sample");
  if (sample) showSample(sample, data.classes);
  const problems = document.getElementById("problems");
  if (problems) showProblems(problems, data);
});
document.addEventListener("click", async ({ target }) => {
  if (target.dataset?.drill) showAnswers(await loading, JSON.parse(target.dataset.drill));
  if (target.dataset?.save) save(await loading, target.closest("figure"), target.dataset.save);
});
