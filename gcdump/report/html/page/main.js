// Builds the page.

import { showAsync } from "./async.js";
import { showBar } from "./bar.js";
import { hasHistory } from "./data.js";
import { offerDetails } from "./details.js";
import { showGrowth } from "./growth.js";
import { showMap } from "./map.js";
import { showMemory } from "./memory.js";
import { showNotes } from "./notes.js";
import { showOverview } from "./overview.js";
import { showStrings } from "./strings.js";
import { showSuspects } from "./suspects.js";
import { showTypes } from "./types.js";
import { startViews } from "./view.js";

showOverview();
showSuspects();
showMemory();
showMap();
if (hasHistory) showGrowth();
showAsync();
showStrings();
showTypes();
showNotes();
showBar();
offerDetails();
startViews();
