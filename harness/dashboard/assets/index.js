// Filters. They live in the address, so that each view has a link.
"use strict";

const STALE_AFTER_HOURS = 26;

const form = document.getElementById("filters");
const items = [...document.querySelectorAll("[data-device]")];
const valuesOf = (item, name) => (name === "verdict" ? item.dataset[name].split(" ") : [item.dataset[name]]);

function apply() {
  const chosen = new URLSearchParams(location.search);
  for (const select of form.elements) {
    const value = chosen.get(select.name) ?? "";
    if (![...select.options].some((option) => option.value === value)) select.add(new Option(value, value));
    select.value = value;
  }
  const active = [...form.elements].filter((select) => select.value);
  for (const item of items) {
    item.hidden = !active.every((select) => valuesOf(item, select.name).includes(select.value));
  }
  for (const section of document.querySelectorAll("section")) {
    section.hidden = active.length > 0 && !section.querySelector("[data-device]:not([hidden])");
  }
  document.getElementById("no-match").hidden = !active.length || items.some((item) => !item.hidden);
}

if (form) {
  for (const select of form.elements) {
    const values = new Set(items.flatMap((item) => valuesOf(item, select.name)));
    for (const value of [...values].sort()) select.add(new Option(value, value));
  }
  form.addEventListener("change", () => {
    const address = new URL(location);
    address.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    history.pushState(null, "", address);
    apply();
  });
  addEventListener("popstate", apply);
  form.hidden = false;
  apply();

  const age = Date.now() - new Date(document.querySelector("time").dateTime);
  if (age > STALE_AFTER_HOURS * 3600 * 1000) {
    document.getElementById("stale").hidden = false;
    const allClear = document.querySelector("h1.ok");
    if (allClear) {
      allClear.className = "unsure";
      allClear.textContent = document.title = "? No results from last night";
    }
  }
}
