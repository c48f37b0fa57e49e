// Reads events with Microsoft's own libraries, so that tests need not trust our reader.
//
//   TraceClient live PID PROVIDER:KEYWORDS:LEVEL...   prints "started", then events as they arrive; when its
//                                                     standard input ends, stops with a rundown
//   TraceClient file PATH                             prints each event with its stack's method names
//   TraceClient perfmap PID MODE                      sends EnablePerfMap, or DisablePerfMap for 0
//
// An event is one line: its name, then tab-separated name=value fields. The last line is "lost=N".
using System;
using System.Collections.Generic;
using System.Diagnostics.Tracing;
using System.IO;
using System.Linq;
using System.Threading.Tasks;
using Microsoft.Diagnostics.NETCore.Client;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.EventPipe;
using Microsoft.Diagnostics.Tracing.Parsers;
using Microsoft.Diagnostics.Tracing.Parsers.Clr;
using Etlx = Microsoft.Diagnostics.Tracing.Etlx;

static class Program
{
    static void Main(string[] args)
    {
        switch (args[0])
        {
            case "live":
                Live(new DiagnosticsClient(int.Parse(args[1])), args.Skip(2).Select(ParseProvider));
                break;
            case "file":
                ReadFile(args[1]);
                break;
            case "perfmap" when args[2] == "0":
                new DiagnosticsClient(int.Parse(args[1])).DisablePerfMap();
                break;
            case "perfmap":
                new DiagnosticsClient(int.Parse(args[1])).EnablePerfMap((PerfMapType)int.Parse(args[2]));
                break;
            default:
                throw new ArgumentException("unknown command " + args[0]);
        }
    }

    static EventPipeProvider ParseProvider(string text)
    {
        string[] parts = text.Split(':');
        return new EventPipeProvider(parts[0], (EventLevel)int.Parse(parts[2]), Convert.ToInt64(parts[1], 16));
    }

    static void Live(DiagnosticsClient client, IEnumerable<EventPipeProvider> providers)
    {
        using EventPipeSession session = client.StartEventPipeSession(providers, requestRundown: true);
        using var source = new EventPipeEventSource(session.EventStream);
        Listen(source, data => Console.WriteLine(Describe(data)));
        Console.WriteLine("started");
        Task.Run(() =>
        {
            Console.In.ReadToEnd();
            session.Stop();
        });
        source.Process();
        Console.WriteLine("lost=" + source.EventsLost);
    }

    static void Listen(TraceEventDispatcher source, Action<TraceEvent> print)
    {
        // A parser decodes only the events that have a subscriber of its own.
        static void Ignore(TraceEvent data) { }
        source.Clr.All += Ignore;
        new ClrRundownTraceEventParser(source).All += Ignore;
        new SampleProfilerTraceEventParser(source).All += Ignore;
        source.Dynamic.All += Ignore;
        source.AllEvents += print;
    }

    static void ReadFile(string path)
    {
        string indexed = Etlx.TraceLog.CreateFromEventPipeDataFile(path, path + ".etlx", new Etlx.TraceLogOptions { KeepAllEvents = true });
        using var log = new Etlx.TraceLog(indexed);
        using var output = new StreamWriter(Console.OpenStandardOutput());
        foreach (TraceEvent data in log.Events)
            output.WriteLine(Describe(data) + "\tstack=" + string.Join(";", Frames(log.GetCallStackForEvent(data))));
        output.WriteLine("lost=" + log.EventsLost);
    }

    static IEnumerable<string> Frames(Etlx.TraceCallStack? frame)
    {
        for (; frame != null; frame = frame.Caller)
            yield return frame.CodeAddress.Method?.FullMethodName ?? "?";
    }

    // Where TraceEvent knows no fields, the payload is given in hexadecimal.
    static string Describe(TraceEvent data)
    {
        IEnumerable<string> fields = data.PayloadNames.Select((name, i) => name + "=" + data.PayloadValue(i));
        if (data.PayloadNames.Length == 0)
            fields = new[] { "payload=" + Convert.ToHexString(data.EventData()) };
        return string.Join("\t", fields.Prepend(data.ProviderName + "/" + data.EventName).Append("thread=" + data.ThreadID));
    }
}
