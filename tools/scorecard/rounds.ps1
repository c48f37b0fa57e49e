# A monitoring script's day: objects through the pipeline, JSON, CSV, regular expressions and formatting.
'ready'
$round = 0
while ($null -ne [Console]::In.ReadLine()) {
    $round++
    $rows = 1..300 | ForEach-Object { [pscustomobject]@{ Id = $_; Host = "web-$round-$($_ % 7)"; Load = $_ % 13 } }
    $rows | Where-Object Load -GT 3 | Group-Object Host | Sort-Object Count | Format-Table | Out-String | Out-Null
    $rows | ConvertTo-Json | ConvertFrom-Json | ConvertTo-Csv | ConvertFrom-Csv | Measure-Object Load -Sum | Out-Null
    1..10 | ForEach-Object { & ([scriptblock]::Create("`$rows.Count + $round * $_")) } | Out-Null
    $rows.Host -match "^web-$round-[0-3]$" | Out-Null
    Get-ChildItem $PSScriptRoot | Get-FileHash | Out-Null
    'done'
}
