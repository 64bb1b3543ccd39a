// What every page does: it warns when it is stale, copies commands, and lets arrow keys move in a grid.
"use strict";

const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

function warnIfStale() {
  const warning = document.getElementById("stale");
  if (!warning || Date.now() < new Date(warning.dataset.from)) return;
  warning.hidden = false;
  const allClear = document.querySelector("h1:is(.ok, .unsure)");
  if (allClear) {
    allClear.className = "unsure";
    allClear.textContent = document.title = "? No results from last night";
  }
}

function revealTarget() {
  const target = document.getElementById(location.hash.slice(1));
  const folded = target?.parentElement.closest("details");
  if (folded) {
    folded.open = true;
    target.scrollIntoView();
  }
}

function addCopyButton(command) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy" });
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  command.after(button);
}

const visibleLinks = (parent) => [...parent.querySelectorAll("a")].filter((link) => !link.closest("[hidden]"));

// The link in that direction: along the row, or the nearest to this column in the next row that shows.
function neighbour(link, [down, right]) {
  const row = link.closest("tr");
  if (right) return visibleLinks(row)[visibleLinks(row).indexOf(link) + right];
  const rows = [...row.parentElement.rows].filter((each) => visibleLinks(each).length);
  const next = rows[rows.indexOf(row) + down];
  const distance = (other) => Math.abs(other.parentElement.cellIndex - link.parentElement.cellIndex);
  return next && visibleLinks(next).sort((one, other) => distance(one) - distance(other))[0];
}

function makeOneTabStop(grid) {
  const stopAt = (link) => grid.querySelectorAll("a").forEach((each) => (each.tabIndex = each === link ? 0 : -1));
  const restart = () => stopAt(visibleLinks(grid)[0]);
  restart();
  addEventListener("filtered", restart);
  grid.addEventListener("focusin", ({ target }) => {
    stopAt(target);
    // The heading row and the name column stay in place, and would cover what scrolls beneath them.
    const [box, corner] = [grid.parentElement, grid.rows[0].cells[0]];
    box.style.scrollPaddingTop = `${corner.offsetHeight + 4}px`;
    box.style.scrollPaddingLeft = `${target.closest("td") ? corner.offsetWidth + 4 : 0}px`;
    if (target.matches(":focus-visible")) target.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  grid.addEventListener("keydown", (event) => {
    if (event.altKey || event.metaKey) return;
    const inRow = visibleLinks(event.target.closest("tr"));
    const ends = { Home: inRow[0], End: inRow.at(-1) };
    if (!(event.key in MOVES || event.key in ends)) return;
    event.preventDefault();
    (ends[event.key] ?? neighbour(event.target, MOVES[event.key]))?.focus({ preventScroll: true });
  });
}

warnIfStale();
setInterval(warnIfStale, 60_000);
addEventListener("visibilitychange", warnIfStale);
revealTarget();
addEventListener("hashchange", revealTarget);
if (navigator.clipboard) document.querySelectorAll(".command").forEach(addCopyButton);
document.querySelectorAll("[role=grid]").forEach(makeOneTabStop);
