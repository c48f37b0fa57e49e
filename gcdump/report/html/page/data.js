// The report's data, as data.c writes it, and as the rest of the page reads it.
// In the raw form a name is an index into `names`, and a row is one more than an index into `types`, or 0.

/**
 * @typedef {[name: number, row: number, field: number, count: number, flags: number]} RawStep
 * @typedef {(RawStep | number)[]} RawPath A bare number stands for that many steps left out.
 * @typedef {[name: number, module: number, retained: number, countsAndBytes: number[],
 *     referencesIn: number, holders: RawStep[], referencesOut: number, held: RawStep[],
 *     paths: [bytes: number, path: RawPath][]]} RawType
 * @typedef {[name: number, row: number, depth: number, count: number, bytes: number, retained: number,
 *     flags: number, heldBy?: number]} RawTreeRow
 * @typedef {[countBefore: number, countAfter: number, bytesBefore: number, bytesAfter: number,
 *     path: RawPath]} RawPathChange
 *
 * @typedef {object} Dump A number that is not known is 0.
 * @property {number} file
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
 * @property {number} sampled
 * @property {number} objects
 * @property {number} bytes
 * @property {number} references
 *
 * @typedef {object} Suspect
 * @property {[name: number, row: number]} type
 * @property {string} pattern
 * @property {string} advice
 * @property {number} count
 * @property {number} retained
 * @property {number} growth
 * @property {number[]} counts By dump.
 * @property {number[]} sizes By dump.
 * @property {RawPath[]} paths The main one first.
 * @property {[name: number, row: number, count: number, bytes: number][]} parts
 *
 * @typedef {object} Report Counts include what was left out of the lists.
 * @property {string} version
 * @property {string[]} names
 * @property {number} shortenedNames
 * @property {Dump[]} dumps Oldest first. All else is of the last one unless it says otherwise.
 * @property {number} unreachedObjects
 * @property {number} unreachedBytes
 * @property {Suspect[]} suspects
 * @property {number} suspectCount
 * @property {RawType[]} types
 * @property {number} typeCount
 * @property {RawTreeRow[]} tree In preorder.
 * @property {RawPathChange[]} pathChanges
 * @property {number} pathChangeCount
 *
 * @typedef {object} Type
 * @property {string} name
 * @property {number} row
 * @property {string} module
 * @property {number} count
 * @property {number} bytes
 * @property {number} retained
 * @property {number[]} counts By dump.
 * @property {number[]} sizes By dump.
 * @property {RawType} raw
 *
 * @typedef {{name: string, row: number, field: string, count: number, flags: number}} Step
 */

export const Flag = { chain: 1, weakKey: 2, holder: 4, madeUp: 8, unreached: 16 };

/** @type {Report} */
export const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const lastDump = report.dumps[report.dumps.length - 1];
export const hasHistory = report.dumps.length > 1;

/** @type {Type[]} */
export const types = report.types.map((raw, index) => {
    const [name, module, retained, countsAndBytes] = raw;
    const counts = countsAndBytes.filter((_, i) => i % 2 === 0);
    const sizes = countsAndBytes.filter((_, i) => i % 2 === 1);
    return {
        name: report.names[name],
        row: index + 1,
        module: report.names[module],
        count: counts[counts.length - 1],
        bytes: sizes[sizes.length - 1],
        retained,
        counts,
        sizes,
        raw,
    };
});

export const suspectRows = new Set(report.suspects.map((suspect) => suspect.type[1]).filter(Boolean));

/**
 * @param {RawStep} raw
 * @returns {Step}
 */
export function readStep([name, row, field, count, flags]) {
    return { name: report.names[name], row, field: report.names[field], count, flags };
}
