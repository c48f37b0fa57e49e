// Builds the page.

import { hasHistory } from "./data.js";
import { offerDetails } from "./details.js";
import { byId } from "./dom.js";
import { showGrowth } from "./growth.js";
import { showMap } from "./map.js";
import { showNotes } from "./notes.js";
import { showOverview } from "./overview.js";
import { showSuspects } from "./suspects.js";
import { showTypes } from "./types.js";

function switchTheme() {
    const { style } = document.documentElement;
    const isDark = style.colorScheme
        ? style.colorScheme === "dark"
        : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
}

byId("theme").addEventListener("click", switchTheme);
showOverview();
showSuspects();
showMap();
if (hasHistory) showGrowth();
showTypes();
showNotes();
offerDetails();
