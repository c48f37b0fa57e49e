// Loads a heap snapshot with memlab, and writes its nodes as JSON, with the retained sizes that it works out.
// Usage: read_heapsnapshot.cjs SNAPSHOT OUTPUT
const fs = require("node:fs");
const { config, utils } = require("@memlab/core");

async function main() {
    config.muteConsole = true;
    const snapshot = await utils.getSnapshotFromFile(process.argv[2], { buildNodeIdIndex: true });
    const { TraceFinder } = require("@memlab/core");
    new TraceFinder().calculateAllNodesRetainedSizes(snapshot);
    /** @type {object[]} */
    const nodes = [];
    snapshot.nodes.forEach((node) => {
        const edges = node.references.map((edge) => [edge.type, edge.name_or_index, edge.toNode.nodeIndex]);
        nodes.push({
            name: node.name,
            type: node.type,
            size: node.self_size,
            retained: node.retainedSize,
            edges,
        });
    });
    fs.writeFileSync(process.argv[3], JSON.stringify(nodes));
}

main();
