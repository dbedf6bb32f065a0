// The tab list, with the keyboard interaction of WAI-ARIA.

import { getElement } from "./dom.js";

const tabs = [...document.querySelectorAll("[role=tab]")];

/** `panelId` also becomes the URL's fragment, so that a reload keeps the tab. */
export function showTab(panelId) {
  for (const tab of tabs) {
    const panel = getElement(tab.getAttribute("aria-controls"));
    panel.hidden = panel.id !== panelId;
    tab.ariaSelected = String(!panel.hidden);
    tab.tabIndex = panel.hidden ? -1 : 0;
  }
  history.replaceState(null, "", `#${panelId}`);
}

export function initializeTabs() {
  const panelIds = tabs.map((tab) => tab.getAttribute("aria-controls"));
  tabs.forEach((tab, index) => {
    tab.onclick = () => showTab(panelIds[index]);
    tab.onkeydown = (event) => {
      const nextIndex = { ArrowLeft: index - 1, ArrowRight: (index + 1) % tabs.length, Home: 0, End: -1 }[event.key];
      if (nextIndex === undefined || event.altKey || event.metaKey) return;
      event.preventDefault();
      showTab(panelIds.at(nextIndex));
      tabs.at(nextIndex).focus();
    };
  });
  showTab(panelIds.find((id) => `#${id}` === location.hash) ?? panelIds[0]);
}
