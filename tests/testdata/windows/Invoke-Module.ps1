# Runs one module for each line of input, {Module, Root, Arguments}, and prints its result on a line. Ansible would
# compile its C# anew for each, which takes seconds.
param([Parameter(Mandatory)][string]$Ansible)
$ErrorActionPreference = 'Stop'
Import-Module "$Ansible/module_utils/powershell/Ansible.ModuleUtils.AddType.psm1", "$PSScriptRoot/StandIns"
Add-CSharpType -References (Get-Content -Raw "$Ansible/module_utils/csharp/Ansible.Basic.cs")
[Ansible.Basic.AnsibleModule]::Exit = { param([int]$Status) exit $Status }

while ($line = [Console]::In.ReadLine()) {
    $request = $line | ConvertFrom-Json -AsHashtable
    $env:ProgramFiles, $env:ProgramData = "$($request.Root)/Program Files", "$($request.Root)/ProgramData"
    $global:complex_args = $request.Arguments
    try { & $request.Module }
    catch { [Console]::WriteLine((@{ failed = $true; exception = "$_ $($_.ScriptStackTrace)" } | ConvertTo-Json -Compress)) }
}
