// Starts `argot lsp` for scripts and `argot dap` for debugging. All that they know of the language is in that program.
"use strict";
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");
const { placeAt } = require("./places.js");

/** @type {LanguageClient | undefined} */
let client;
/** The last start or stop. Each waits for the one before, so there is never a second server. */
let changing = Promise.resolve();

/**
 * @param {vscode.ExtensionContext} context
 * @returns {Promise<void>}
 */
function activate(context) {
  const log = vscode.window.createOutputChannel("Argot");
  const restart = () => (changing = changing.then(stop).then(() => start(log)));
  context.subscriptions.push(
    log,
    vscode.commands.registerCommand("argot.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("argot.path") && restart()),
    vscode.languages.registerEvaluatableExpressionProvider("argot", { provideEvaluatableExpression }),
    vscode.debug.registerDebugConfigurationProvider("argot", { resolveDebugConfiguration }),
    vscode.debug.registerDebugAdapterDescriptorFactory("argot", {
      createDebugAdapterDescriptor: () => new vscode.DebugAdapterExecutable(program(), ["dap"]),
    }),
  );
  return restart();
}

/** @returns {Promise<void>} */
function deactivate() {
  return changing.then(stop);
}

/** @returns {string} */
function program() {
  return vscode.workspace.getConfiguration("argot").get("path") || "argot";
}

/**
 * @param {vscode.OutputChannel} outputChannel
 * @returns {Promise<void>}
 */
async function start(outputChannel) {
  const server = { command: program(), args: ["lsp"] };
  const options = { documentSelector: [{ language: "argot" }], outputChannel };
  const started = new LanguageClient("argot", "Argot", server, options);
  try {
    await started.start();
    client = started;
  } catch {
    const message = `Cannot start "${server.command} lsp". Put argot on PATH, or set argot.path.`;
    vscode.window
      .showErrorMessage(message, "Open Settings")
      .then((chosen) => chosen && vscode.commands.executeCommand("workbench.action.openSettings", "argot.path"));
  }
}

/** @returns {Promise<void>} */
async function stop() {
  const running = client;
  client = undefined;
  // A server that has died already cannot be asked to.
  await running?.dispose().catch(() => {});
}

/**
 * Without a launch.json, F5 debugs the open script.
 * @param {vscode.WorkspaceFolder | undefined} folder
 * @param {vscode.DebugConfiguration} given
 * @returns {vscode.DebugConfiguration}
 */
function resolveDebugConfiguration(folder, given) {
  const usual = { type: "argot", request: "launch", name: "This script", program: "${file}" };
  return { ...usual, cwd: folder?.uri.fsPath ?? "${fileDirname}", ...given };
}

/**
 * @param {vscode.TextDocument} document
 * @param {vscode.Position} position
 * @returns {vscode.EvaluatableExpression | undefined}
 */
function provideEvaluatableExpression(document, { line, character }) {
  const place = placeAt(document.lineAt(line).text, character);
  return place && new vscode.EvaluatableExpression(new vscode.Range(line, place[0], line, place[1]));
}

module.exports = { activate, deactivate };
