// Each select hides what has another value in the data attribute of its name. The address holds the choices.
"use strict";

const LISTS = ["verdict", "show"];
const valuesOf = (item, name) => (LISTS.includes(name) ? item.dataset[name].split(" ") : [item.dataset[name]]);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function whatIsHidden(area) {
  const count = (selector) => area.querySelectorAll(`${selector}[hidden]`).length;
  const [changes, open] = [count(".changes li"), count(".changes li.open")];
  const needs = open ? ` (${open} ${open === 1 ? "needs" : "need"} a person)` : "";
  const parts = [
    ...(area.querySelector(".changes") ? [counted(changes, "change") + needs] : []),
    counted(count("tbody tr"), "row"),
    ...(count("thead th") ? [counted(count("thead th"), "column")] : []),
  ];
  const nothing = area.querySelector("[data-verdict]:not([hidden])") ? "" : "Nothing matches. ";
  return `${nothing}These filters hide ${parts.join(" and ")}.`;
}

function addFilters(area) {
  const form = area.querySelector("form");
  const selects = [...form.elements];
  const key = (select) => (form.dataset.prefix ?? "") + select.name;
  const itemsOf = (select) => [...area.querySelectorAll(`[data-${select.name}]`)];
  const offer = (select, value) =>
    [...select.options].some((option) => option.value === value) || select.add(new Option(value, value));

  function apply() {
    const chosen = new URLSearchParams(location.search);
    for (const item of selects.flatMap(itemsOf)) item.hidden = false;
    for (const select of selects) {
      const value = chosen.get(key(select)) ?? "";
      offer(select, value);
      select.value = value;
      for (const item of value ? itemsOf(select) : []) item.hidden ||= !valuesOf(item, select.name).includes(value);
    }
    const isActive = selects.some((select) => select.value);
    for (const section of area.querySelectorAll("section")) {
      section.hidden = isActive && !section.querySelector("[data-verdict]:not([hidden])");
    }
    Object.assign(area.querySelector(".hidden-count"), { hidden: !isActive, textContent: whatIsHidden(area) });
    form.parentElement.open ||= isActive;
    dispatchEvent(new Event("filtered"));
  }

  for (const select of selects.filter((each) => each.length === 1)) {
    for (const value of new Set(itemsOf(select).flatMap((item) => valuesOf(item, select.name)).sort())) offer(select, value);
  }
  form.addEventListener("change", ({ target }) => {
    const address = new URL(location);
    if (target.value) address.searchParams.set(key(target), target.value);
    else address.searchParams.delete(key(target));
    history.pushState(null, "", address);
    apply();
  });
  addEventListener("popstate", apply);
  addEventListener("pageshow", apply);
  Object.assign(form.parentElement, { hidden: false, open: matchMedia("(min-width: 40rem)").matches });
  apply();
}

document.querySelectorAll(".filtered").forEach(addFilters);
