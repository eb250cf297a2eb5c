# A starter policy for a coding agent. Copy it to the workspace as policy.yaml, or merge its rules.
# Credentials, the host's own files, wiping a disk and `curl | sh` are denied without any rule.
default_effect: ask

rules:
  - id: files
    match: { tool: [read, write, edit, multiedit, notebookedit, patch, apply_patch, glob, grep, list] }
    effect: allow
  - id: planning
    match: { tool: [todoread, todowrite, task, agent, skill, question, askuserquestion, lsp] }
    effect: allow
  - id: look-around
    match:
      tool: bash
      command: { any_program: [cat, cd, diff, echo, grep, head, ls, pwd, rg, tail, wc, which] }
    effect: allow
  - id: local-git
    match:
      tool: bash
      args: { command: ["git {status,diff,log,show,add,commit}", "git {status,diff,log,show,add,commit} *"] }
    effect: allow
  # These run the project's own code, which can do whatever the agent's OS user can.
  - id: build-and-test
    match:
      tool: bash
      args: { command: ["cargo {build,check,clippy,fmt,test}*", "npm test*", "pytest*", "go {build,test,vet}*"] }
    effect: allow

  - id: no-force-push
    match: { command: { program: git, args_all_of: [push], args_any_of: [--force, --mirror] } }
    effect: deny
    reason: history is shared
  - id: no-env-files
    match: { args: { "{filePath,file_path,path}": ["*.env", "*.env.local"] } }
    effect: deny
    reason: it holds secrets
  - id: no-env-files-in-commands
    match: { command: { args_any_of: ["*.env", "*.env.local"] } }
    effect: deny
    reason: it holds secrets
  - id: no-env-files-as-input
    match: { tool: bash, args: { command: ["*<.env*", "*< .env*"] } }
    effect: deny
    reason: it holds secrets
  - id: keep-the-guard
    match:
      tool: [write, edit, multiedit, patch, apply_patch]
      args: { "{filePath,file_path,patchText}": ["*/.opencode/*", "*/opencode.json*", "*/.config/opencode/*", "*/.claude/*", "*/.git/*"] }
    effect: ask
    reason: it configures the agent itself, or what git runs
  - id: start-up-files
    match:
      tool: [write, edit, multiedit, patch, apply_patch]
      args: { "{filePath,file_path,patchText}": ["*/.{bashrc,bash_profile,profile,zshrc,zshenv,zprofile,mcp.json}*"] }
    effect: ask
    reason: a shell or an agent runs what it says at each start
