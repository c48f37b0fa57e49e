// Builds the page.

import { showAnswer } from "./answer.js";
import { showAsync } from "./async.js";
import { showBar } from "./bar.js";
import { hasHistory, hasManyProcesses } from "./data.js";
import { offerDetails } from "./details.js";
import { showGrowth } from "./growth.js";
import { showMap } from "./map.js";
import { showMemory } from "./memory.js";
import { showNotes } from "./notes.js";
import { showOverview } from "./overview.js";
import { showProcesses } from "./processes.js";
import { labelLastDump } from "./span.js";
import { showStrings } from "./strings.js";
import { showSuspects } from "./suspects.js";
import { showTypes } from "./types.js";
import { startViews } from "./view.js";

showOverview();
showAnswer();
showSuspects();
if (hasManyProcesses) showProcesses();
showMemory();
showMap();
if (hasHistory) showGrowth();
showAsync();
showStrings();
showTypes();
showNotes();
labelLastDump();
showBar();
offerDetails();
startViews();
