// The report's data, as the C files above this folder write it, and as the rest of the page reads it.
// In the raw form a name is an index into `names`. A row is one more than an index into `types`, or 0.
// A path is one more than the index of its last step in `steps`, so that paths share their beginnings.

/**
 * @typedef {[name: number, row: number]} RawTypeName
 * @typedef {[name: number, row: number, field: number, count: number, flags: number]} RawStep
 * @typedef {[references: number, mostFrequent: RawStep[]]} Neighbours
 * @typedef {[name: number, module: number, version: number, owner: number, retained: number,
 *     counts: number[], sizes: number[], holders: Neighbours, held: Neighbours,
 *     paths: [bytes: number, path: number][], generations: number[], samples: string[]]} RawType
 * @typedef {[name: number, row: number, depth: number, count: number, bytes: number, retained: number,
 *     flags: number, suspect: number, heldBy: number, fields: number[]]} RawTreeRow
 *     `suspect` counts from 1, and may be 0.
 *
 * @typedef {{name: string, bytes: number, live: number, dead: number, free: number, committed: number}}
 *     Generation
 *
 * @typedef {{name: number, depth: number, count: number, retained: number, isMethod: boolean,
 *     isCycle: boolean}} AsyncFrame
 * @typedef {{frames: AsyncFrame[], frameCount: number}} AsyncStack What is awaited comes first.
 *
 * @typedef {object} ProcessRow A part of the memory, or a count.
 * @property {string} name
 * @property {string} title
 * @property {string} parent Empty for a root, and for a count.
 * @property {(number | null)[]} values By dump.
 * @property {boolean} isBytes
 * @property {boolean} isShown It is large or growing, or holds a part that is.
 * @property {boolean} growing
 * @property {[name: string, bytes: number, count: number][]} members Its largest files, types or owners.
 *
 * @typedef {object} Cause A part that holds much of the growth, or of the memory. The texts are sentences.
 * @property {string} part
 * @property {number} bytes
 * @property {string} rate "about 40 MB an hour", or empty.
 * @property {boolean} isOfObjects The suspects explain it.
 * @property {string} finding
 * @property {string} evidence
 * @property {string} sample The start of a leaked block, if the dump has values.
 * @property {string} risk
 * @property {string} advice
 *
 * @typedef {{name: string, version: string, dumps: number, age: number, bytes: number, rss: number,
 *     growth: number, suspects: number, isIncomplete: boolean}} Process
 * @typedef {{title: string, heldBy: string, evidence: "age" | "outlier" | "version" | "none",
 *     spread: string}} Difference Between processes that have one dump each.
 *
 * @typedef {object} Dump A number that is not known is 0.
 * @property {number} file
 * @property {number} number Which of its trace's dumps it is, from 1.
 * @property {number} dumpsInTrace
 * @property {number} process
 * @property {number} runtime
 * @property {number} pid
 * @property {number} time
 * @property {number} rss
 * @property {number} memoryLimit
 * @property {"complete" | "incomplete" | "unknown"} verdict
 * @property {string} reason
 * @property {string} advice
 * @property {number} unnamedTypes
 * @property {boolean} sampled
 * @property {number} objects
 * @property {number} bytes
 * @property {number} references
 * @property {string} method
 *
 * @typedef {{method: string, samples: number, frames: string[]}} Stack The innermost frame is first.
 * @typedef {{text: string, holder: string, copies: number, wasted: number}} Duplicate
 *
 * @typedef {object} Finding A suspect, or something less. Any text may be empty.
 * @property {RawTypeName} type
 * @property {string} heading Empty if it is the type's name.
 * @property {"low" | "medium" | "high"} confidence
 * @property {string} pattern
 * @property {string} advice
 * @property {string} heldBy
 * @property {string} reason
 * @property {string} detail
 * @property {string} state
 * @property {string} library
 * @property {string} libraryVersion
 * @property {string} spread Over the processes, as a clause.
 * @property {number} processes
 * @property {string} rate
 * @property {boolean} isOfLead Otherwise its figures are of another process than the report's dumps.
 * @property {string} markdown Only of a suspect.
 * @property {number} nativeBytes
 * @property {number} nativeGrowth
 * @property {number} heapBytes
 * @property {number} count
 * @property {number} retained
 * @property {number} growth
 * @property {number[]} counts By dump, as the sizes are; for a largest structure, of the last alone.
 * @property {number[]} sizes
 * @property {[path: number, holder: number][]} paths The main one first, each with the step to look at or -1.
 * @property {[type: RawTypeName, bytes: number][]} parts
 * @property {string[]} samples
 * @property {[caption: string, text: string][]} sites An empty caption goes on from the line before.
 * @property {Stack[]} stacks
 *
 * @typedef {object} Report Counts include what was left out of the lists.
 * @property {string} version
 * @property {string[]} names
 * @property {number} shortenedNames
 * @property {[before: number, ...step: RawStep][]} steps Each names the path that leads to it, or 0.
 * @property {Dump[]} dumps Of the process that leads, oldest first. All else is of the last one unless it
 *     says otherwise.
 * @property {number} unreachedBytes
 * @property {ProcessRow[]} process
 * @property {Cause[]} causes
 * @property {Cause[]} large Without a cause, what takes much memory.
 * @property {string} unmeasured
 * @property {string} outlook When the limit will be reached.
 * @property {Process[]} processes The one that leads is first. Empty if there is only one.
 * @property {number} processCount
 * @property {number} judgedCount Those with two dumps or more.
 * @property {number} othersIncomplete
 * @property {string} commonCause
 * @property {string[][]} versions A table, with its heading first.
 * @property {Difference[]} differences
 * @property {string} markdown
 * @property {string} where A sentence on which part of the memory grows, or is large.
 * @property {boolean} hasValues
 * @property {string} remark
 * @property {string} outOfMemory
 * @property {Generation[]} generations
 * @property {Finding[]} suspects
 * @property {number} suspectCount
 * @property {Finding[]} bounded
 * @property {number} boundedCount
 * @property {Record<"heap" | "suspects" | "bounded" | "minor" | "unexplained", number>} account Of growth.
 * @property {Finding[]} minor
 * @property {number} minorCount
 * @property {Finding[]} dropped
 * @property {number} droppedCount
 * @property {Finding[]} largest
 * @property {string} verdict
 * @property {string} limits
 * @property {string} caveat
 * @property {string[]} ignored What was given with --ignore.
 * @property {boolean} lacksApplication Nothing fits what was given with --app.
 * @property {number} minSize What was given with --min-size, or 0.
 * @property {AsyncStack[]} stacks
 * @property {number} stackCount
 * @property {number} waitingMethods
 * @property {number} waitingRetained
 * @property {{rows: Duplicate[], count: number, compared: number, duplicated: number, wasted: number,
 *     isLowerBound: boolean}} strings
 * @property {RawType[]} types
 * @property {number} typeCount
 * @property {RawTreeRow[]} tree In preorder.
 * @property {PathChange[]} pathChanges
 * @property {number} unlistedChange No path that was left out changed by more bytes, between any two dumps.
 * @property {number} pathChangeCount
 *
 * @typedef {object} Type
 * @property {string} name
 * @property {string} key What an address calls it.
 * @property {number} row
 * @property {string} module With its version, if that is known.
 * @property {number} owner
 * @property {number} count
 * @property {number} bytes
 * @property {number} retained
 * @property {number[]} counts By dump.
 * @property {number[]} sizes By dump.
 * @property {Neighbours} holders
 * @property {Neighbours} held
 * @property {[bytes: number, path: number][]} paths
 * @property {number[]} generations Its bytes in each of the report's, as far as it has any.
 * @property {string[]} samples
 *
 * @typedef {{counts: number[], sizes: number[]}} History By dump.
 * @typedef {History & {path: number}} PathChange
 * @typedef {{name: string, row: number, field: string, count: number, flags: number}} Step
 */

export const Flag = {
    chain: 1,
    weakKey: 2,
    madeUp: 4,
    unreached: 8,
    singleton: 16,
    rootScope: 32,
    moreFields: 64,
};
export const Owner = { framework: 0, library: 1, application: 2 };

/** @type {Report} */
export const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const { pathChanges } = report;
export const lastDump = report.dumps[report.dumps.length - 1];
export const hasHistory = report.dumps.length > 1;
export const hasManyProcesses = report.processCount > 1;

/** @type {Map<string, Type>} */
export const typesByKey = new Map();

/** @type {Type[]} */
export const types = report.types.map((raw, index) => {
    const [
        nameIndex,
        module,
        version,
        owner,
        retained,
        counts,
        sizes,
        holders,
        held,
        paths,
        generations,
        samples,
    ] = raw;
    const name = report.names[nameIndex];
    // Types of one name are told apart by their row, which only this report knows.
    const key = name === "" || typesByKey.has(name) ? `${name}~${index + 1}` : name;
    const type = {
        name,
        key,
        row: index + 1,
        module: `${report.names[module]} ${report.names[version]}`.trim(),
        owner,
        count: counts[counts.length - 1],
        bytes: sizes[sizes.length - 1],
        retained,
        counts,
        sizes,
        holders,
        held,
        paths,
        generations,
        samples,
    };
    typesByKey.set(key, type);
    return type;
});

/**
 * @param {RawStep} raw
 * @returns {Step}
 */
export function readStep([name, row, field, count, flags]) {
    return { name: report.names[name], row, field: report.names[field], count, flags };
}

/** @param {number} path */
export function readPath(path) {
    const steps = [];
    while (path > 0) {
        const [before, ...step] = report.steps[path - 1];
        steps.unshift(readStep(step));
        path = before;
    }
    return steps;
}

/** @param {Dump} dump */
export function dumpName({ file, number, dumpsInTrace }) {
    return report.names[file] + (dumpsInTrace > 1 ? ` (dump ${number} of ${dumpsInTrace})` : "");
}
